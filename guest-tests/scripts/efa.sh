#!/bin/bash
# Two guests with efa NICs. The checks of libfabric need the package libfabric-bin.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

check_port_is_active() {
    expect_output 'efa_0.*PORT_ACTIVE' ibv_devinfo
}

check_ud_pingpong() {
    pingpong ud --events
}

check_write_bw() {
    local before
    before=$(hardware_counter rdma_write_recv_bytes)
    perftest ib_write_bw -c SRD -s 1048576 -n 20
    ! is_server || expect "the bytes written" $(($(hardware_counter rdma_write_recv_bytes) - before)) == $((20 << 20))
}

check_read_bw() {
    perftest ib_read_bw -c SRD -n 200
}

check_send_bw() {
    perftest ib_send_bw -c SRD -s 8192 -n 200
}

check_other_perftests() {
    perftest ib_send_bw -c UD -s 4096 -n 200 --cq-mod 1
    perftest ib_write_bw -c SRD -n 200 --write_with_imm
    perftest ib_send_bw -c SRD -s 4096 -n 200 --bidirectional -q 4
    perftest ib_send_lat -c SRD -s 16 -n 50
    pair ib_read_lat -c SRD -n 50 --gid-index 0 --CPU-freq >/dev/null
}

check_checked_transfers() {
    pair "$here/reliable_datagrams.py"
}

listens_for_libfabric() {
    grep -q ':B9E8 0*:0000 0A' /proc/net/tcp /proc/net/tcp6
}

# fabric_pingpong ARGUMENT...
fabric_pingpong() {
    local command=(fi_pingpong -p efa -c -I 10 "$@")
    if is_server; then
        serve listens_for_libfabric "${command[@]}"
    else
        connect "${command[@]}" "$LAB_PEER_IP4"
    fi | grep -E '^[0-9]+[km]? '
}

# The fabric `efa` cuts up and orders long messages, and reads the longest. The default is `efa-direct`.
check_libfabric() {
    fabric_pingpong -e rdm
    fabric_pingpong -e rdm -f efa
    fabric_pingpong -e dgram -S 1024
}

check_libfabric_with_loss() {
    local rule before
    before=$(counter_of_nic datagram_packets_resent)
    rule=$(wasmnic ctl add-fault effect=drop "port=nic$LAB_INDEX" probability=0.01 seed=1)
    fabric_pingpong -e rdm
    fabric_pingpong -e rdm -f efa
    wasmnic ctl remove-fault "$rule"
    expect "the packets sent again" "$(counter_of_nic datagram_packets_resent)" '>' "$before"
}

counter_of_nic() {
    wasmnic ctl counters "nic$LAB_INDEX" --json | jq ".[0].$1"
}

has_kept_alive() {
    (($(cat "/sys/class/infiniband/$LAB_RDMA_DEVICE/hw_counters/keep_alive_rcvd") > 0))
}

check_keep_alive() {
    eventually has_kept_alive
}

reload_driver() {
    rmmod efa
    [[ ! -e /sys/class/infiniband/efa_0 ]] || fail "efa_0 outlived its driver"
    nic_up
}

check_module_reload() {
    reload_driver
    perftest ib_write_bw -c SRD -n 20
}

# Runs a command that must fail, and forgets what the driver has logged about it.
expect_complaint() {
    ! "${@:2}" &>/dev/null || fail "'${*:2}' has not failed"
    expect_output "$1" dmesg --read-clear
}

check_failed_command() {
    wasmnic ctl add-fault "nic=nic$LAB_INDEX" effect=fail-command command=CREATE_QP status=no-resources times=1 >/dev/null
    expect_complaint 'CREATE_QP.*-12' ibv_ud_pingpong -g 0
    pingpong ud
}

# The driver gives its admin queue up when a command has had no answer for 30 seconds.
check_crash() {
    wasmnic ctl add-fault "nic=nic$LAB_INDEX" effect=crash command=ALLOC_PD times=1 >/dev/null
    ! ibv_ud_pingpong -g 0 &>/dev/null || fail "the program outlived the firmware"
    rmmod efa
    expect_output "didn't send any completion" dmesg --read-clear
    nic_up
    perftest ib_write_bw -c SRD -n 20
}

run_checks "$@"
