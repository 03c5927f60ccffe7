#!/bin/bash
# An MPI job with a rank in each guest, over UCX's rc_mlx5 transport:
#
#     wasmnic-lab run --package openmpi-bin --package python3-mpi4py examples/mpi.sh
#
# A program of your own and its arguments may follow. The guests see this folder as /lab/script.
set -euo pipefail

# The others stay up after their script, and `on` starts their ranks in place of ssh.
((LAB_INDEX == 0)) || exit 0
(($#)) || set -- python3 "$(dirname "$0")/mpi_sum.py"

# UCX sets its connections up over UD.
hosts=$(seq --format guest%g --separator , 0 $((LAB_COUNT - 1)))
exec mpirun.openmpi --allow-run-as-root --host "$hosts" --prtemca plm_ssh_agent on \
    --mca pml ucx -x UCX_TLS=rc_mlx5,ud_mlx5:aux,self "$@"
