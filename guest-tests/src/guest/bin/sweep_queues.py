#!/usr/bin/python3
"""A sweep's workload: the queues that only mlx5 has, from their making to their end."""

import os

from pyverbs import enums
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wq import WQ, WQAttr, WQInitAttr

context = Context(name=os.environ["LAB_RDMA_DEVICE"])
domain, completions = PD(context), CQ(context, 16)

kind, capacity = enums.IBV_QPT_RAW_PACKET, QPCap(8, 8, 1, 1)
raw = QP(domain, QPInitAttr(kind, scq=completions, rcq=completions, cap=capacity))
raw.to_rts(QPAttr(port_num=1))

work = WQ(context, WQInitAttr(wq_pd=domain, wq_cq=completions, max_wr=8))
work.modify(WQAttr(attr_mask=enums.IBV_WQ_ATTR_STATE, wq_state=enums.IBV_WQS_RDY))

context.close()
