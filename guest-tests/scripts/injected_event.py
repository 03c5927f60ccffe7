#!/usr/bin/python3
"""Has the device raise a fatal event for a queue pair, and sees it as an application does."""

import os
import subprocess

from pyverbs import enums
from rdma_device import Device, expect

device = Device(int(os.environ["LAB_GID4"]))
queue_pair = device.create_queue_pair(enums.IBV_QPT_RC)
device.connect(queue_pair, device.address(queue_pair))
rule = ["nic=nic0", "effect=event", "event=qp-fatal", f"number={queue_pair.qp_num}"]
subprocess.run(["wasmnic", "ctl", "add-fault", *rule], check=True)
event = device.context.get_async_event()
event.ack()
expect("the event", event.event_type, enums.IBV_EVENT_QP_FATAL)
expect("the state", queue_pair.query(enums.IBV_QP_STATE)[0].qp_state, enums.IBV_QPS_ERR)
