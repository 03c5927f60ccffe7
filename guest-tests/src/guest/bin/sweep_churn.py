#!/usr/bin/python3
"""A sweep's workload: while one program destroys an object, another makes one of that kind."""

import os
import time
from collections.abc import Callable
from typing import Any

from pyverbs import enums
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPInitAttr
from pyverbs.srq import SRQ, SrqInitAttr

news, news_in = os.pipe()
is_first = os.fork() == 0
os.close(news if is_first else news_in)

context = Context(name=os.environ["LAB_RDMA_DEVICE"])
domain, completions = PD(context), CQ(context, 16)
makers: list[Callable[[], Any]] = [
    lambda: PD(context),
    lambda: CQ(context, 16),
    lambda: MR(domain, 64, 0),
    lambda: QP(domain, QPInitAttr(enums.IBV_QPT_UD, scq=completions, rcq=completions)),
]
if context.query_device().max_srq:
    makers.append(lambda: SRQ(domain, SrqInitAttr()))

for make in makers:
    if is_first:
        thing = make()
        os.write(news_in, b"<")
        thing.close()
        os.write(news_in, b">")
        time.sleep(0.3)
    else:
        os.read(news, 1)
        time.sleep(0.1)
        thing = make()
        os.read(news, 1)
        thing.close()

context.close()
if not is_first:
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
