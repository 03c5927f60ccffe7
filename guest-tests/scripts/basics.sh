#!/bin/bash
# Two guests: the driver probes, carries the common kinds of traffic, and unloads.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

check_port_is_active() {
    expect_output PORT_ACTIVE ibv_devinfo -d "$LAB_RDMA_DEVICE"
    expect_output 'active_mtu:\s+4096' ibv_devinfo -d "$LAB_RDMA_DEVICE"
}

check_ping() {
    expect_output ' 3 received' ping -c 3 -i 0.2 "$LAB_PEER_IP4"
    expect_output ' 3 received' ping -c 3 -i 0.2 "$LAB_PEER_IP6"
}

check_rc_pingpong() {
    pingpong rc -s 20000
}

check_completion_events() {
    pingpong rc --events
}

check_ud_pingpong() {
    pingpong ud
}

check_rping() {
    rping_pair
}

check_write_bw() {
    perftest ib_write_bw -n 200
}

check_read_bw() {
    perftest ib_read_bw -n 200
}

check_send_bw() {
    perftest ib_send_bw -n 200
}

check_checked_transfers() {
    transfers --cases rc-send,rc-write,rc-read,rc-late-receive,ud-send
}

firmware_pages() {
    cat "/sys/kernel/debug/mlx5/$LAB_PCI/pages/fw_pages_total"
}

# has_pages OPERATOR NUMBER
has_pages() {
    test "$(firmware_pages)" "$@"
}

check_firmware_pages() {
    local before
    before=$(firmware_pages)
    expect "the number of firmware pages" "$before" '>' 0
    ibv_srq_pingpong -g "$(gid_index)" -q 250 -r 250 -p 18600 >/dev/null &
    ibv_srq_pingpong -g "$(gid_index)" -q 250 -r 250 -p 18601 >/dev/null &
    eventually has_pages -gt "$before"
    kill %+ %-
    eventually has_pages -le "$before"
}

check_module_reload() {
    unload_driver
    [[ ! -e /sys/class/net/$LAB_NETDEV ]] || fail "$LAB_NETDEV outlived its driver"
    eventually test ! -e "/sys/class/infiniband/$LAB_RDMA_DEVICE"
    nic_up
    expect_traffic
}

run_checks "$@"
