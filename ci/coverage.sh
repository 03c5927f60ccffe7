#!/bin/bash
# coverage.sh LAB FOLDER
# Measures which lines of mlx5 rdma-core's tests and our basic suite run, and then adds the sweeps. The reports are in
# FOLDER/tests and FOLDER/sweeps. A run that fails still counts, as a finding is no fault here.
set -uo pipefail

lab=$1 folder=$2
seconds_for_each_sweep=${SWEEP_SECONDS:-180}

# measure REPORT NAME COMMAND ARGUMENT...
measure() {
    "$lab" "$3" --kernel debug --memory 2048 --timeout 3600 \
        --coverage "$folder/$1" --out "$folder/logs/$2" "${@:4}"
}

sweep() {
    for workload; do
        measure sweeps "$workload" sweep --append kmemleak=off \
            --budget "$seconds_for_each_sweep" --faults fail "$workload"
    done
}

rm -rf "$folder"
measure tests rdma-core rdma-core &
measure tests basics run guest-tests/scripts/basics.sh
wait

cp -r "$folder/tests" "$folder/sweeps"
sweep probe link-up &
sweep verbs ethtool
wait
