#!/usr/bin/python3
"""Checks the bytes, the order and the errors of SRD between two efa NICs that reorder.

With no argument it is the target; with the target's address it sends, writes and reads.
"""

import json
import random
import socket
import sys
from dataclasses import asdict, replace
from typing import Any, TextIO

from pyverbs import enums
from pyverbs.addr import AH
from pyverbs.providers.efa import efa_enums, efadv
from pyverbs.qp import QPAttr, QPCap, QPInitAttrEx
from pyverbs.wr import RecvWR
from rdma_device import ACCESS, PORT, QKEY, Address, Device, expect

TCP_PORT = 18515
SENDS = 60
SLOT = 8192
LONG = (2 << 20) + 1
WRITTEN, READ = 1 << 20, 4 << 20
OPERATIONS = (
    enums.IBV_QP_EX_WITH_SEND_WITH_IMM
    | enums.IBV_QP_EX_WITH_RDMA_READ
    | enums.IBV_QP_EX_WITH_RDMA_WRITE
    | enums.IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM
)


def content(seed: int, size: int) -> bytes:
    return random.Random(seed).randbytes(size)


def message(index: int) -> bytes:
    return content(index, SLOT - index * 137)


class End:
    def __init__(self, line: TextIO) -> None:
        self.line = line
        self.device = Device(0, access=ACCESS & ~enums.IBV_ACCESS_REMOTE_ATOMIC)
        self.queue_pair = self.create_queue_pair()
        self.peer = Address(**self.exchange(asdict(self.device.address(self.queue_pair))))
        self.handle = AH(self.device.pd, attr=self.device.path_to(self.peer))

    def create_queue_pair(self) -> Any:
        attributes = QPInitAttrEx(
            cap=QPCap(64, 64, 1, 1),
            qp_type=enums.IBV_QPT_DRIVER,
            scq=self.device.cq,
            rcq=self.device.cq,
            pd=self.device.pd,
            send_ops_flags=OPERATIONS,
            comp_mask=enums.IBV_QP_INIT_ATTR_PD | enums.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        )
        kind = efadv.EfaQPInitAttr()
        kind.driver_qp_type = efa_enums.EFADV_QP_DRIVER_TYPE_SRD
        queue_pair = efadv.SRDQPEx(self.device.context, attributes, kind)
        ready = QPAttr(port_num=PORT)
        ready.qkey = QKEY
        queue_pair.to_rts(ready)
        return queue_pair

    def exchange(self, value: Any = None) -> Any:
        print(json.dumps(value), file=self.line, flush=True)
        return json.loads(self.line.readline())

    def add(self, peer: Address, offset: int, size: int, operation: str, *arguments: int) -> None:
        self.queue_pair.wr_flags = enums.IBV_SEND_SIGNALED
        getattr(self.queue_pair, f"wr_{operation}")(*arguments)
        self.queue_pair.wr_set_ud_addr(self.handle, peer.queue_pair, QKEY)
        self.queue_pair.wr_set_sge(self.device.segment(offset, size))

    def execute(self, status: int, *request: Any) -> None:
        self.queue_pair.wr_start()
        self.add(*request)
        self.queue_pair.wr_complete()
        self.device.completion(status)


def be_target(end: End) -> None:
    memory = end.device.memory
    memory[READ : READ + LONG] = content(READ, LONG)
    for slot in range(SENDS + 1):
        end.queue_pair.post_recv(RecvWR(slot, 1, [end.device.segment(slot * SLOT, SLOT)]))
    end.exchange()

    order = []
    for _ in range(SENDS):
        done = end.device.completion()
        start, index = done.wr_id * SLOT, socket.ntohl(done.imm_data)
        arrived = memory[start : start + done.byte_len]
        expect("that a message is whole", arrived == message(index), True)
        order.append(index)
    expect("the messages", sorted(order), list(range(SENDS)))
    expect("that they came in order", order == sorted(order), False)

    expect("the length of the write", end.device.completion().byte_len, LONG)
    expect("that it is whole", memory[WRITTEN : WRITTEN + LONG] == content(WRITTEN, LONG), True)
    end.exchange()


def be_initiator(end: End) -> None:
    memory, peer, success = end.device.memory, end.peer, enums.IBV_WC_SUCCESS
    memory[WRITTEN : WRITTEN + LONG] = content(WRITTEN, LONG)
    end.exchange()

    end.queue_pair.wr_start()
    for index in range(SENDS):
        data = message(index)
        memory[index * SLOT : index * SLOT + len(data)] = data
        end.add(peer, index * SLOT, len(data), "send_imm", index)
    end.queue_pair.wr_complete()
    for _ in range(SENDS):
        end.device.completion()

    end.execute(enums.IBV_WC_REM_ACCESS_ERR, peer, 0, 8, "rdma_write", peer.rkey ^ 1, peer.buffer)
    nobody = replace(peer, queue_pair=peer.queue_pair + 1)
    end.execute(enums.IBV_WC_REM_INV_RD_REQ_ERR, nobody, 0, 8, "send_imm", 0)

    end.execute(success, peer, WRITTEN, LONG, "rdma_write_imm", peer.rkey, peer.buffer + WRITTEN, 0)
    end.execute(success, peer, READ, LONG, "rdma_read", peer.rkey, peer.buffer + READ)
    expect("that the read is whole", memory[READ : READ + LONG] == content(READ, LONG), True)
    end.exchange()


def main() -> None:
    if len(sys.argv) > 1:
        connection, play = socket.create_connection((sys.argv[1], TCP_PORT)), be_initiator
    else:
        connection, play = socket.create_server(("", TCP_PORT)).accept()[0], be_target
    play(End(connection.makefile("rw")))


if __name__ == "__main__":
    main()
