"""Two MPI ranks, which check what tag matching and masked atomics deliver."""

import random
import struct

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
# In a header, in a packet, and by rendezvous.
SIZES = (8, 1500, 6000, 300_000)


def message(tag: int) -> bytes:
    return random.Random(tag).randbytes(SIZES[tag % len(SIZES)])


def exchange(tags: range, is_expected: bool) -> None:
    """The receives are posted in reverse, before or after the sends."""
    if WORLD.rank == 1:
        if is_expected:
            WORLD.Barrier()
        sends = [WORLD.Isend(message(tag), 0, tag) for tag in tags]
        if not is_expected:
            WORLD.Barrier()
        MPI.Request.Waitall(sends)
        return
    if not is_expected:
        WORLD.Barrier()
    buffers = {tag: bytearray(len(message(tag))) for tag in reversed(tags)}
    receives = [WORLD.Irecv(buffer, 1, tag) for tag, buffer in buffers.items()]
    if is_expected:
        WORLD.Barrier()
    MPI.Request.Waitall(receives)
    assert all(buffer == message(tag) for tag, buffer in buffers.items())


def atomics() -> None:
    """Verbs has atomics on neither 32 bits nor single bits."""
    window = MPI.Win.Allocate(8, comm=WORLD)
    window.tomemory()[:] = struct.pack("2I", 0x1234, 7)
    WORLD.Barrier()
    if WORLD.rank == 1:
        window.Lock(0)
        found = bytearray(4)
        for operation, operand, before in (
            (MPI.SUM, 0x10, 0x1234),
            (MPI.BXOR, 0xFF, 0x1244),
            (MPI.REPLACE, 5, 0x12BB),
        ):
            window.Fetch_and_op(
                [struct.pack("I", operand), MPI.UINT32_T], [found, MPI.UINT32_T], 0, op=operation
            )
            window.Flush(0)
            assert struct.unpack("I", found) == (before,)
        window.Unlock(0)
    WORLD.Barrier()
    assert WORLD.rank == 1 or struct.unpack("2I", window.tomemory()) == (5, 7)
    window.Free()


for start in range(0, 120, 20):
    exchange(range(start, start + 20), is_expected=start % 40 == 0)
atomics()
print(f"ok offloads in rank {WORLD.rank}")
