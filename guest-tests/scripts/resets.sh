#!/bin/bash
# Two guests: guest 1 resets its NIC in each way there is, and traffic then flows again.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

pci=/sys/bus/pci/devices/$LAB_PCI

unbind_driver() {
    echo "$LAB_PCI" >"$pci/driver/unbind"
    eventually test ! -e "/sys/class/infiniband/$LAB_RDMA_DEVICE"
}

check_link_flap() {
    is_server || ip link set "$LAB_NETDEV" down
    nic_up
    expect_traffic
}

check_devlink_reload() {
    is_server || devlink dev reload "pci/$LAB_PCI"
    nic_up
    expect_traffic
}

check_function_level_reset() {
    if ! is_server; then
        unbind_driver
        echo flr >"$pci/reset_method"
        echo 1 >"$pci/reset"
        echo "$LAB_PCI" >/sys/bus/pci/drivers_probe
    fi
    nic_up
    expect_traffic
}

has_recovered() {
    dmesg | grep 'health recovery succe' >/dev/null
}

check_reset_while_bound() {
    if ! is_server; then
        echo 1 >"$pci/reset"
        eventually has_recovered
        # The driver reports the loss, and must get its pages back without the device's help.
        ! dmesg --read-clear | grep -E 'WARNING|page not found|did not return' || fail "see above"
    fi
    nic_up
    expect_traffic
}

check_remove_and_rescan() {
    if ! is_server; then
        echo 1 >"$pci/remove"
        eventually test ! -e "/sys/class/infiniband/$LAB_RDMA_DEVICE"
        echo 1 >/sys/bus/pci/rescan
    fi
    nic_up
    expect_traffic
}

run_checks "$@"
