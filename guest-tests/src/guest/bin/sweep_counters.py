#!/usr/bin/python3
"""A sweep's workload: two live QPs are bound to one counter of `rdma statistic`, and freed."""

import json
import os
import subprocess

from pyverbs import enums
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPInitAttr

device = os.environ["LAB_RDMA_DEVICE"]


def statistic(verb: str, words: str = "") -> bytes:
    command = f"rdma --json statistic qp {verb} link {device}/1 {words}"
    return subprocess.check_output(command.split())


context = Context(name=device)
domain, completions = PD(context), CQ(context, 16)
wishes = QPInitAttr(enums.IBV_QPT_UD, scq=completions, rcq=completions)
first, second = (QP(domain, wishes, QPAttr(port_num=1)) for _ in range(2))

statistic("bind", f"lqpn {first.qp_num}")
counter = json.loads(statistic("show"))[0]["cntn"]
statistic("bind", f"lqpn {second.qp_num} cntn {counter}")
statistic("unbind", f"cntn {counter}")

context.close()
