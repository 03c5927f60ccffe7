#!/bin/bash
# Two guests with configs/connectx-6-dx.toml, two CPUs, and the packages dpdk-dev and mstflint.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

# expect_refusal COMMAND...
expect_refusal() {
    local status=0
    timeout 60 "$@" &>/dev/null || status=$?
    ((status > 0 && status < 124)) || fail "'$*' exited with $status"
}

check_firmware_tools() {
    expect_output 0xbad0cafe mstmcra "$LAB_PCI" 0xf0014
    expect_refusal mstflint -d "$LAB_PCI" query
    expect_refusal mstconfig -d "$LAB_PCI" query
    expect_refusal mstlink -d "$LAB_PCI"
    expect_refusal mstreg -d "$LAB_PCI" --reg_name PAOS --get
    expect_refusal mstregdump "$LAB_PCI"
}

testpmd_forwards() {
    grep -q 'Press enter to exit' /tmp/testpmd.log
}

# Only testpmd answers for this address.
check_dpdk() {
    if is_server; then
        echo 128 >/proc/sys/vm/nr_hugepages
        mkdir -p /dev/hugepages
        mount -t hugetlbfs none /dev/hugepages
        : >/tmp/testpmd.log
        { eventually testpmd_forwards && barrier && barrier; } |
            stdbuf -oL dpdk-testpmd -a "$LAB_PCI" -- --total-num-mbufs=4096 --forward-mode=icmpecho \
                &>/tmp/testpmd.log || fail "$(</tmp/testpmd.log)"
    else
        barrier
        ping -q -c 20 -i 0.05 -w 60 "${LAB_IP4%.*}.99" >/dev/null
        barrier
    fi
}

run_checks "$@"
