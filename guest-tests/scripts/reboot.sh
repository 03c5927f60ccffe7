#!/bin/bash
# Two guests: guest 1 restarts while writes flow both ways, and traffic then flows again.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

load=(ib_write_bw --gid-index "$LAB_GID4" --CPU-freq --bidirectional --duration 120 --tx-depth 8)

counters_move() {
    local before
    before=$(rdma statistic show link "$LAB_RDMA_DEVICE/1")
    sleep 0.5
    [[ $(rdma statistic show link "$LAB_RDMA_DEVICE/1") != "$before" ]]
}

if is_server; then
    "${load[@]}" &>/dev/null &
    eventually listens_on_tcp
    barrier
    barrier
    # It has probably ended on its own, with a retry error.
    kill $! 2>/dev/null || true
elif ((LAB_BOOT == 0)); then
    barrier
    "${load[@]}" "$LAB_PEER_IP4" >/dev/null &
    eventually counters_move
    # Skip the driver's shutdown, so that the reset finds the NIC at work.
    reboot --hard
else
    barrier
fi
expect_traffic
expect_clean_kernel_log
echo "ok reboot"
