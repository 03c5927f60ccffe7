#!/bin/bash
# Two guests on InfiniBand: UCX with its offloads turned on, under an MPI job that checks the results.
set -euo pipefail

((LAB_INDEX == 0)) || exit 0
# Its newer protocols would read a rendezvous themselves.
exec mpirun.openmpi --allow-run-as-root --host guest0,guest1 --prtemca plm_ssh_agent on \
    --mca pml ucx --mca osc ucx --mca osc_ucx_acc_single_intrinsic true \
    -x UCX_TLS=rc_mlx5,ud_mlx5:aux,self -x UCX_RC_MLX5_TM_ENABLE=y -x UCX_PROTO_ENABLE=n \
    python3 "$(dirname "$0")/mpi_offloads.py"
