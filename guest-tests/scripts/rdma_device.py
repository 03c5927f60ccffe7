"""A thin layer over pyverbs for the programs beside it."""

import ctypes
import mmap
import os
import threading
import time
from dataclasses import dataclass
from typing import Any

from pyverbs import enums
from pyverbs.addr import GID, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE

PORT = 1
QKEY = 0x1234
MAX_INLINE = 64
PATIENCE_SECONDS = 30
ACCESS = (
    enums.IBV_ACCESS_LOCAL_WRITE
    | enums.IBV_ACCESS_REMOTE_WRITE
    | enums.IBV_ACCESS_REMOTE_READ
    | enums.IBV_ACCESS_REMOTE_ATOMIC
)
MAP_HUGETLB = 0x40000
MAP_HUGE_SHIFT = 26

# Close to the end of the 24 bits, so that every connection wraps.
FIRST_PSN = 0xFFFFF0


@dataclass
class Address:
    """What one end must know of the other."""

    gid: str
    lid: int
    queue_pair: int
    buffer: int
    rkey: int


class Device:
    """An open device with one completion queue and one registered buffer."""

    def __init__(
        self,
        gid_index: int,
        page_size: int = mmap.PAGESIZE,
        on_demand: bool = False,
        access: int = ACCESS,
    ) -> None:
        self.gid_index = gid_index
        self.context = Context(name=os.environ["LAB_RDMA_DEVICE"])
        # What must live as long as it does.
        self.kept: list[Any] = []
        self.pd = PD(self.context)
        self.cq = CQ(self.context, 64)
        self.mtu_code: int = self.context.query_port(PORT).active_mtu
        self.mtu: int = 128 << self.mtu_code

        # Shared pages keep their content when they are discarded.
        flags = mmap.MAP_SHARED if on_demand else mmap.MAP_PRIVATE
        if page_size != mmap.PAGESIZE:
            flags |= MAP_HUGETLB | (page_size.bit_length() - 1) << MAP_HUGE_SHIFT
        self.memory = mmap.mmap(-1, max(8 << 20, page_size), flags)
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        access |= enums.IBV_ACCESS_ON_DEMAND if on_demand else 0
        self.region = MR(self.pd, len(self.memory), access, address=self.base)
        if on_demand:
            threading.Thread(target=self.discard_pages, daemon=True).start()

    def discard_pages(self) -> None:
        while True:
            time.sleep(0.05)
            self.memory.madvise(mmap.MADV_DONTNEED)

    def create_queue_pair(self, kind: int, srq: Any = None) -> Any:
        capacity = QPCap(16, 16, 2, 2, MAX_INLINE)
        attributes = QPInitAttr(kind, scq=self.cq, rcq=self.cq, srq=srq, cap=capacity)
        return QP(self.pd, attributes)

    def address(self, queue_pair: Any) -> Address:
        gid = self.context.query_gid(PORT, self.gid_index).gid
        lid = self.context.query_port(PORT).lid
        return Address(gid, lid, queue_pair.qp_num, self.base, self.region.rkey)

    def path_to(self, peer: Address) -> Any:
        route = GlobalRoute(dgid=GID(peer.gid), sgid_index=self.gid_index, hop_limit=64)
        return AHAttr(port_num=PORT, dlid=peer.lid, is_global=1, gr=route)

    def connect(self, queue_pair: Any, peer: Address, reads_in_flight: int = 4) -> None:
        attributes = QPAttr(port_num=PORT, path_mtu=self.mtu_code)
        attributes.qp_access_flags = ACCESS
        attributes.qkey = QKEY
        attributes.ah_attr = self.path_to(peer)
        attributes.dest_qp_num = peer.queue_pair
        attributes.sq_psn = attributes.rq_psn = FIRST_PSN
        attributes.max_rd_atomic = attributes.max_dest_rd_atomic = reads_in_flight
        attributes.min_rnr_timer = 20
        attributes.timeout = 18
        attributes.retry_cnt = attributes.rnr_retry = 7
        queue_pair.to_rts(attributes)

    def segment(self, offset: int, size: int) -> Any:
        return SGE(self.base + offset, size, self.region.lkey)

    def segments(self, offset: int, size: int) -> list[Any]:
        """Covers a range with up to two entries, cut at an odd place."""
        first = size // 3
        rest = [self.segment(offset + first, size - first)]
        return [self.segment(offset, first), *rest] if first else rest

    def completion(self, status: int = enums.IBV_WC_SUCCESS) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            count, completions = self.cq.poll()
            if count:
                expect("the completion's status", completions[0].status, status)
                return completions[0]
            time.sleep(0.001)
        raise TimeoutError("no completion arrived")


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"{what} is {actual!r}, expected {expected!r}")
