#!/bin/bash
# Two guests with configs/mixed.toml, of which the second has virtio-net and Soft-RoCE.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

iperf_listens() {
    grep -q ':1451 0*:0000 0A' /proc/net/tcp /proc/net/tcp6
}

check_features() {
    ((LAB_INDEX == 1)) || return 0
    local feature
    ethtool -K "$LAB_NETDEV" tx-udp-segmentation on
    for feature in rx-checksumming tx-checksumming tcp-segmentation-offload tx-udp-segmentation; do
        expect_output "$feature: on" ethtool -k "$LAB_NETDEV"
    done
    expect_output 'Combined:\s+4.*Combined:\s+2' ethtool -l "$LAB_NETDEV"
}

check_rping() {
    every_way rping_pair
}

check_iperf() {
    if is_server; then
        serve iperf_listens iperf3 --server --one-off >/dev/null
    else
        expect_output receiver connect iperf3 --client "$LAB_PEER_IP4" --bidir --parallel 2 --time 2
    fi
}

check_checked_bytes() {
    pair "$here/transfers.py" --gid-index "$(gid_index)" --cases rc-send,rc-read
}

check_driver_reload() {
    ((LAB_INDEX == 0)) || rmmod virtio_net
    nic_up
    expect_traffic
}

run_checks "$@"
