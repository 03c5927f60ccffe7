#!/usr/bin/python3
"""For one lab guest: the device must allow as many outstanding reads as were asked for."""

import json
import os
import subprocess
import sys

from pyverbs import enums
from pyverbs.addr import AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPInitAttr

WANTED = 3

gid_index = int(os.environ["LAB_GID4"])
context = Context(name=os.environ["LAB_RDMA_DEVICE"])
cq = CQ(context, 1)
qp = QP(PD(context), QPInitAttr(enums.IBV_QPT_RC, scq=cq, rcq=cq))

attributes = QPAttr()
route = GlobalRoute(dgid=context.query_gid(1, gid_index), sgid_index=gid_index)
attributes.ah_attr = AHAttr(port_num=1, is_global=1, gr=route)
attributes.dest_qp_num = qp.qp_num
attributes.max_rd_atomic = WANTED
qp.to_rts(attributes)

listing = subprocess.check_output(["wasmnic", "ctl", "objects", "nic0", "qp", "--json"])
[depth] = [it["initiator_depth"] for it in json.loads(listing) if it["number"] == qp.qp_num]
if depth < WANTED:
    sys.exit(f"asked for {WANTED} outstanding reads, and the device got {depth}")
print("ok read_depth")
