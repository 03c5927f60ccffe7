#!/bin/bash
# Two guests with configs/hns.toml: what only hns has, or has in its own way.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

nic=nic$LAB_INDEX

check_identity() {
    expect_output 'driver: hns3' ethtool -i "$LAB_NETDEV"
    expect_output 'Speed: 100000Mb/s.*Duplex: Full.*Link detected: yes' ethtool "$LAB_NETDEV"
    expect_output 'hw_ver:\s+0x130' ibv_devinfo -d "$LAB_RDMA_DEVICE"
}

check_counters() {
    local frames packets
    frames=$(statistic mac_rx_uni_pkt_num)
    packets=$(hardware_counter rx_pkt)
    barrier
    perftest ib_write_bw -n 100 -s 8192
    if is_server; then
        expect "the rise of mac_rx_uni_pkt_num" $(($(statistic mac_rx_uni_pkt_num) - frames)) '>=' 200
        expect "the rise of rx_pkt" $(($(hardware_counter rx_pkt) - packets)) '>=' 200
    fi
}

# With its offload off, the receiving kernel checks the sums that the sending NIC made.
check_offloads() {
    local family
    ! is_server || ethtool -K "$LAB_NETDEV" rx off
    for family in 4 6; do
        packets tcp
        packets udp-segments
    done
    ! is_server || ethtool -K "$LAB_NETDEV" rx on
    packets bad-checksum
}

# Short data lies in the entry, and longer data in a ring beside it.
check_inline_data() {
    local size
    for size in 8 32 900; do
        perftest ib_send_lat --inline_size 1024 -s $size -n 20
        perftest ib_send_lat --inline_size 1024 -s $size -n 20 --connection UD
    done
}

check_objects() {
    expect_output '"kind":"cq".*"kind":"ring"' wasmnic ctl objects "$nic" --json
    expect_output '"entries":1024' wasmnic ctl objects "$nic" eq --json
    rdma --json --raw resource show qp >/dev/null
}

# The driver logs each failure, so the log is cleared.
check_failed_commands() {
    local command fault
    for command in CREATE_CQC CREATE_MPT MODIFY_QPC; do
        fault=$(wasmnic ctl add-fault nic="$nic" effect=fail-command command=$command times=1)
        ! timeout 60 ibv_rc_pingpong -g "$LAB_GID4" 2>/dev/null || fail "it ran without $command"
        wasmnic ctl remove-fault "$fault"
    done
    expect_output 'failed to modify QP' dmesg --read-clear
    barrier
    expect_traffic
}

has_recovered() {
    [[ $(dmesg) == *"RoCE client reinit finished"* && -e /sys/class/infiniband/$LAB_RDMA_DEVICE ]]
}

# expect_recovery COMMAND...
# Guest 1 runs the command, after which its drivers build everything anew.
expect_recovery() {
    if ! is_server; then
        dmesg --clear
        "$@" >/dev/null
        eventually has_recovered
    fi
    nic_up
    is_server || dmesg --clear
    # The driver fills the address filter in the background.
    eventually ping -q -c 1 "$LAB_PEER_IP4" >/dev/null
    expect_traffic
}

check_function_reset() {
    expect_recovery ethtool --reset "$LAB_NETDEV" dedicated
}

check_crash() {
    expect_recovery wasmnic ctl add-fault nic="$nic" effect=crash
}

run_checks "$@"
