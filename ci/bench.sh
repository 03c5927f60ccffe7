#!/bin/bash
# Compares RDMA write bandwidth with Soft-RoCE's in the same guests. The argument is the lab's binary.
set -euo pipefail

lab=$1

median_bandwidth() {
    "$lab" run "$@" guest-tests/scripts/write-bandwidth.sh |
        awk '$2 == "Gb/s" { print $3 }' | sort --general-numeric-sort | sed -n 2p
}

wasmnic=$(median_bandwidth)
soft_roce=$(median_bandwidth --soft-roce)
awk -v wasmnic="$wasmnic" -v soft_roce="$soft_roce" 'BEGIN {
    print "ib_write_bw -s 65536, median of 3"
    printf "  wasmnic    %7.2f Gb/s\n", wasmnic
    printf "  Soft-RoCE  %7.2f Gb/s\n", soft_roce
    printf "  ratio      %7.1f\n", wasmnic / soft_roce
    print "Without KVM, CPU emulation slows Soft-RoCE, which runs in the guest, and not wasmnic."
}'
