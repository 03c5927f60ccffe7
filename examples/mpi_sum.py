"""Adds up a large array across the ranks of an MPI job. `mpi.sh` starts it."""

import socket
import sys
from array import array
from pathlib import Path

from mpi4py import MPI

LENGTH = 1 << 17
RECEIVED_WORDS = Path("/sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data")

world = MPI.COMM_WORLD
rank, size = world.Get_rank(), world.Get_size()
before = int(RECEIVED_WORDS.read_text())

numbers = array("q", range(rank, rank + LENGTH))
world.Allreduce(MPI.IN_PLACE, numbers)

received = 4 * (int(RECEIVED_WORDS.read_text()) - before)
if list(numbers) != [size * index + sum(range(size)) for index in range(LENGTH)]:
    sys.exit(f"rank {rank} has a wrong sum")
if received < len(numbers.tobytes()) // 2:
    sys.exit(f"rank {rank} got only {received} bytes by RDMA")
print(f"ok sum in rank {rank} on {socket.gethostname()}, after {received} bytes by RDMA")
