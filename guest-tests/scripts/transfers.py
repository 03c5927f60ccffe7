#!/usr/bin/python3
"""Moves random data with each kind of work request, and checks every byte and completion.

The client posts the requests. Both ends draw the same random numbers, so each knows where the data
lies and what it is.
"""

import argparse
import ipaddress
import json
import mmap
import random
import socket
import struct
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from pyverbs import enums
from pyverbs.addr import AH
from pyverbs.wr import RecvWR, SendWR
from rdma_device import MAX_INLINE, QKEY, Address, Device, expect

TCP_PORT = 18515
GRH_SIZE = 40
GUARD = b"\xa5" * 64
IMMEDIATE = 0x01020304
KINDS = {"rc": enums.IBV_QPT_RC, "uc": enums.IBV_QPT_UC, "ud": enums.IBV_QPT_UD}


class Connection:
    """One end of a pair of queue pairs, with a TCP connection to keep the ends in step."""

    def __init__(self, device: Device, kind: str, channel: socket.socket, is_client: bool) -> None:
        self.device = device
        self.kind = kind
        self.is_client = is_client
        self.channel = channel
        # Unbuffered, so that it takes nothing that is for the next connection.
        self.incoming = channel.makefile("rb", buffering=0)
        self.random = random.Random(kind)
        self.queue_pair = device.create_queue_pair(KINDS[kind])
        self.peer = Address(**self.exchange(asdict(device.address(self.queue_pair))))
        device.connect(self.queue_pair, self.peer)
        self.handle = AH(device.pd, attr=device.path_to(self.peer)) if kind == "ud" else None
        self.exchange()

    def exchange(self, message: object = None) -> Any:
        self.channel.sendall(json.dumps(message).encode() + b"\n")
        return json.loads(self.incoming.readline())

    def sizes(self) -> list[int]:
        mtu = self.device.mtu
        one_packet = [0, 1, MAX_INLINE - 1, mtu - 1, mtu]
        longer = {"ud": [], "uc": [mtu + 1, 65539], "rc": [mtu + 1, 65539, (1 << 20) + 5]}
        return one_packet + longer[self.kind]

    def place(self, size: int, is_source: bool) -> tuple[int, bytes]:
        """Picks data and a place for it. Only the source writes it there."""
        offset = self.random.randrange(len(GUARD), len(self.device.memory) - size - len(GUARD))
        data = self.random.randbytes(size)
        content = GUARD + (data if is_source else bytes(size)) + GUARD
        self.device.memory[offset - len(GUARD) : offset + size + len(GUARD)] = content
        return offset, data

    def expect_data(self, offset: int, data: bytes) -> None:
        found = self.device.memory[offset - len(GUARD) : offset + len(data) + len(GUARD)]
        wanted = GUARD + data + GUARD
        if found != wanted:
            wrong = next(i for i, byte in enumerate(found) if byte != wanted[i]) - len(GUARD)
            raise AssertionError(f"byte {wrong} of {len(data)}, at offset {offset:#x}, is wrong")

    def request(self, opcode: int, offset: int, size: int) -> Any:
        segments = self.device.segments(offset, size)
        request = SendWR(wr_id=offset, opcode=opcode, num_sge=len(segments), sg=segments)
        request.imm_data = IMMEDIATE
        if opcode != enums.IBV_WR_RDMA_READ and size == MAX_INLINE - 1:
            request.send_flags |= enums.IBV_SEND_INLINE
        return request

    def execute(self, request: Any) -> None:
        self.queue_pair.post_send(request)
        expect("the completion's id", self.device.completion().wr_id, request.wr_id)

    def post_receive(self, offset: int, size: int) -> None:
        segments = self.device.segments(offset, size)
        self.queue_pair.post_recv(RecvWR(wr_id=offset, num_sge=len(segments), sg=segments))

    def expect_receive(self, offset: int, size: int, has_immediate: bool) -> Any:
        completion = self.device.completion()
        expect("the completion's id", completion.wr_id, offset)
        expect("the length received", completion.byte_len, size)
        expect(
            "the immediate flag", bool(completion.wc_flags & enums.IBV_WC_WITH_IMM), has_immediate
        )
        if has_immediate:
            expect("the immediate", completion.imm_data, IMMEDIATE)
        return completion


def send(end: Connection) -> None:
    header_size = GRH_SIZE if end.kind == "ud" else 0
    for opcode in (enums.IBV_WR_SEND, enums.IBV_WR_SEND_WITH_IMM):
        for size in end.sizes():
            offset, data = end.place(header_size + size, is_source=end.is_client)
            if end.is_client:
                request = end.request(opcode, offset + header_size, size)
                if end.kind == "ud":
                    request.set_wr_ud(end.handle, end.peer.queue_pair, QKEY)
                end.exchange()
                end.execute(request)
                continue
            end.post_receive(offset, len(data))
            end.exchange()
            completion = end.expect_receive(offset, len(data), opcode != enums.IBV_WR_SEND)
            header = end.device.memory[offset : offset + header_size]
            end.expect_data(offset, header + data[header_size:])
            if end.kind == "ud":
                expect("the source queue pair", completion.src_qp, end.peer.queue_pair)
                expect_ip_header(header, end.peer.gid)


def expect_ip_header(grh: bytes, source_gid: str) -> None:
    source = ipaddress.IPv6Address(source_gid)
    if source.ipv4_mapped:
        header = grh[20:]
        expect("the IP version and header length", header[0], 0x45)
        expect("the IP source", header[12:16], source.ipv4_mapped.packed)
        expect("the sum of the IP header", sum(struct.unpack("!10H", header)) % 0xFFFF, 0)
    else:
        expect("the IP version", grh[0] >> 4, 6)
        expect("the IP source", grh[8:24], source.packed)


def late_receive(end: Connection) -> None:
    """The send meets no buffer, and must be retried after an RNR NAK."""
    offset, data = end.place(3 * end.device.mtu, is_source=end.is_client)
    if end.is_client:
        end.queue_pair.post_send(end.request(enums.IBV_WR_SEND, offset, len(data)))
        end.exchange()
        end.device.completion()
    else:
        end.exchange()
        time.sleep(0.5)
        end.post_receive(offset, len(data))
        end.expect_receive(offset, len(data), has_immediate=False)
        end.expect_data(offset, data)


def write(end: Connection) -> None:
    for size in end.sizes():
        plain, announced = enums.IBV_WR_RDMA_WRITE, enums.IBV_WR_RDMA_WRITE_WITH_IMM
        offset, data = end.place(size, is_source=end.is_client)
        half = size // 2
        if end.is_client:
            end.exchange()
            # The immediate of the second half tells the server that the first has landed too.
            for opcode, start, length in (
                (plain, offset, half),
                (announced, offset + half, size - half),
            ):
                request = end.request(opcode, start, length)
                request.set_wr_rdma(end.peer.rkey, end.peer.buffer + start)
                end.execute(request)
        else:
            end.post_receive(0, 0)
            end.exchange()
            end.expect_receive(0, size - half, has_immediate=True)
            end.expect_data(offset, data)


def read(end: Connection) -> None:
    for size in end.sizes():
        offset, data = end.place(size, is_source=not end.is_client)
        end.exchange()
        if end.is_client:
            request = end.request(enums.IBV_WR_RDMA_READ, offset, size)
            request.set_wr_rdma(end.peer.rkey, end.peer.buffer + offset)
            end.execute(request)
            end.expect_data(offset, data)
        end.exchange()


def atomic(end: Connection) -> None:
    add, swap = enums.IBV_WR_ATOMIC_FETCH_AND_ADD, enums.IBV_WR_ATOMIC_CMP_AND_SWP
    # The addition carries across bytes, which shows a wrong byte order.
    start, total, swapped = 0x01020304FFFFFFFF, 0x0102030500000001, 0x1122334455667788
    steps = [
        # Opcode, compare or add, swap, the value before, the value after
        (add, 2, 0, start, total),
        (swap, start, swapped, total, total),
        (swap, total, swapped, total, swapped),
    ]
    offset = end.random.randrange(len(end.device.memory) // 8) * 8
    struct.pack_into("Q", end.device.memory, offset, 0 if end.is_client else start)
    for opcode, operand, replacement, before, after in steps:
        end.exchange()
        if end.is_client:
            request = SendWR(opcode=opcode, num_sge=1, sg=[end.device.segment(offset, 8)])
            request.set_wr_atomic(end.peer.rkey, end.peer.buffer + offset, operand, replacement)
            end.execute(request)
        end.exchange()
        (value,) = struct.unpack_from("Q", end.device.memory, offset)
        expect("the atomic's value", hex(value), hex(before if end.is_client else after))


CASES: dict[str, Callable[[Connection], None]] = {
    "rc-send": send,
    "rc-late-receive": late_receive,
    "rc-write": write,
    "rc-read": read,
    "rc-atomic": atomic,
    "uc-send": send,
    "uc-write": write,
    "ud-send": send,
}


def reach(server: str) -> socket.socket:
    """The server may still be starting."""
    while True:
        try:
            return socket.create_connection((server, TCP_PORT))
        except ConnectionRefusedError:
            time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gid-index", type=int, required=True)
    parser.add_argument("--page-size", type=int, default=mmap.PAGESIZE)
    parser.add_argument("--on-demand", action="store_true", help="and keep discarding the pages")
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("server", nargs="?", help="be the client of this address")
    arguments = parser.parse_args()

    device = Device(arguments.gid_index, arguments.page_size, arguments.on_demand)
    is_client = arguments.server is not None
    if is_client:
        channel = reach(arguments.server)
    else:
        with socket.create_server(("", TCP_PORT)) as listener:
            channel, _ = listener.accept()
    channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    for name in arguments.cases.split(","):
        end = Connection(device, name.partition("-")[0], channel, is_client)
        try:
            CASES[name](end)
            end.exchange()
        except Exception as error:
            error.add_note(f"in the case {name}")
            raise


if __name__ == "__main__":
    main()
