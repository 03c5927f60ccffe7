#!/bin/bash
# Two guests with configs/dcqcn.toml: the driver sets DCQCN's parameters and sees its counters.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

check_parameters() {
    local folder=/sys/kernel/debug/mlx5/$LAB_PCI/cc_params
    expect rp_ai_rate "$(<"$folder/rp_ai_rate")" == 40
    echo 100 >"$folder/rp_ai_rate"
    expect rp_ai_rate "$(<"$folder/rp_ai_rate")" == 100
    expect np_min_time_between_cnps "$(<"$folder/np_min_time_between_cnps")" == 50
}

optional_counter() {
    rdma --json statistic show link "$LAB_RDMA_DEVICE/1" | jq ".[0].$1"
}

check_notifications() {
    rdma statistic set link "$LAB_RDMA_DEVICE/1" optional-counters cc_rx_ce_pkts,cc_rx_cnp_pkts,cc_tx_cnp_pkts
    perftest ib_write_bw -s 65536 -n 500
    if is_server; then
        expect "marked packets" "$(hardware_counter np_ecn_marked_roce_packets)" '>' 0
        expect "CNPs sent" "$(hardware_counter np_cnp_sent)" '>' 0
        expect cc_rx_ce_pkts "$(optional_counter cc_rx_ce_pkts)" '>' 0
        expect cc_tx_cnp_pkts "$(optional_counter cc_tx_cnp_pkts)" '>' 0
    else
        expect "CNPs handled" "$(hardware_counter rp_cnp_handled)" '>' 0
        expect cc_rx_cnp_pkts "$(optional_counter cc_rx_cnp_pkts)" '>' 0
    fi
    rdma statistic unset link "$LAB_RDMA_DEVICE/1" optional-counters
}

run_checks "$@"
