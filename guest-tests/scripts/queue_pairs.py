#!/usr/bin/python3
"""Limits, errors and events of queue pairs, between two ends on one NIC."""

import os
import signal
from typing import Any

from pyverbs import enums
from pyverbs.qp import QPAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import RecvWR, SendWR
from rdma_device import PATIENCE_SECONDS, Device, expect


def connected_pair(device: Device, srq: Any = None, reads_in_flight: int = 4) -> tuple[Any, Any]:
    requester = device.create_queue_pair(enums.IBV_QPT_RC)
    responder = device.create_queue_pair(enums.IBV_QPT_RC, srq)
    device.connect(requester, device.address(responder), reads_in_flight)
    device.connect(responder, device.address(requester), reads_in_flight)
    return requester, responder


def receive(device: Device, identity: int) -> Any:
    return RecvWR(wr_id=identity, num_sge=1, sg=[device.segment(4096, 64)])


def send(device: Device, identity: int, opcode: int = enums.IBV_WR_SEND) -> Any:
    return SendWR(wr_id=identity, opcode=opcode, num_sge=1, sg=[device.segment(0, 64)])


def set_error(queue_pair: Any) -> None:
    queue_pair.modify(QPAttr(qp_state=enums.IBV_QPS_ERR), enums.IBV_QP_STATE)


def expect_flushed(device: Device, identity: int) -> None:
    expect("the flushed request", device.completion(enums.IBV_WC_WR_FLUSH_ERR).wr_id, identity)


def expect_event(device: Device, event_type: int) -> None:
    event = device.context.get_async_event()
    event.ack()
    expect("the event", event.event_type, event_type)


def read_limits_are_rounded_up(device: Device) -> None:
    queue_pair, _ = connected_pair(device, reads_in_flight=3)
    attributes, _ = queue_pair.query(
        enums.IBV_QP_MAX_QP_RD_ATOMIC | enums.IBV_QP_MAX_DEST_RD_ATOMIC
    )
    expect("max_rd_atomic", attributes.max_rd_atomic, 4)
    expect("max_dest_rd_atomic", attributes.max_dest_rd_atomic, 4)


def work_is_flushed_before_and_after_the_error(device: Device) -> None:
    queue_pair, _ = connected_pair(device)
    queue_pair.post_recv(receive(device, 1))
    set_error(queue_pair)
    expect_flushed(device, 1)
    queue_pair.post_send(send(device, 2))
    expect_flushed(device, 2)


def a_wrong_key_fails_the_request_and_flushes_the_next(device: Device) -> None:
    requester, _responder = connected_pair(device)
    write = send(device, 1, enums.IBV_WR_RDMA_WRITE)
    write.set_wr_rdma(device.region.rkey ^ 1, device.base)
    write.next_wr = follower = send(device, 2)
    requester.post_send(write)
    device.completion(enums.IBV_WC_REM_ACCESS_ERR)
    expect_flushed(device, follower.wr_id)
    expect("the state", requester.query(enums.IBV_QP_STATE)[0].qp_state, enums.IBV_QPS_ERR)


def an_srq_reports_its_limit(device: Device) -> None:
    srq = SRQ(device.pd, SrqInitAttr(SrqAttr(max_wr=16)))
    requester, _responder = connected_pair(device, srq)
    for identity in range(4):
        srq.post_recv(receive(device, identity))
    srq.modify(SrqAttr(srq_limit=3), enums.IBV_SRQ_LIMIT)
    for identity in range(2):
        requester.post_send(send(device, identity))
    expect_event(device, enums.IBV_EVENT_SRQ_LIMIT_REACHED)


def a_failed_queue_pair_on_an_srq_reports_its_last_entry(device: Device) -> None:
    srq = SRQ(device.pd, SrqInitAttr(SrqAttr(max_wr=16)))
    _requester, responder = connected_pair(device, srq)
    set_error(responder)
    expect_event(device, enums.IBV_EVENT_QP_LAST_WQE_REACHED)


def a_receive_posted_in_error_is_flushed(device: Device) -> None:
    queue_pair, _ = connected_pair(device)
    set_error(queue_pair)
    queue_pair.post_recv(receive(device, 1))
    expect_flushed(device, 1)


def main() -> None:
    for case in (
        read_limits_are_rounded_up,
        work_is_flushed_before_and_after_the_error,
        a_wrong_key_fails_the_request_and_flushes_the_next,
        an_srq_reports_its_limit,
        a_failed_queue_pair_on_an_srq_reports_its_last_entry,
        a_receive_posted_in_error_is_flushed,
    ):
        print(case.__name__.replace("_", " "))
        # Waiting for an event has no timeout of its own.
        signal.alarm(2 * PATIENCE_SECONDS)
        case(Device(int(os.environ["LAB_GID4"])))


if __name__ == "__main__":
    main()
