#!/bin/bash
# Three guests: the first one's device plugin traps in mid-transfer. It recovers, and the third
# guest, which pings the second all the while, loses nothing.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

has_recovered() {
    [[ $(devlink health show "pci/$LAB_PCI" reporter fw_fatal) == *"state healthy error 1 recover 1"* ]]
}

writes=(timeout 60 ib_write_bw --gid-index "$LAB_GID4" --CPU-freq --iters 2000)

case $LAB_INDEX in
0)
    wasmnic ctl add-fault nic=nic0 effect=crash request=write nth=500 >/dev/null
    barrier
    ! "${writes[@]}" 10.0.0.2 &>/dev/null || fail "the writes outlived the firmware"
    eventually has_recovered
    nic-up
    barrier
    # shellcheck source=/dev/null
    . /run/nic.env
    barrier
    ib_write_bw --gid-index "$LAB_GID4" --CPU-freq 10.0.0.2 >/dev/null
    ;;
1)
    "${writes[@]}" &>/dev/null &
    eventually listens_on_tcp
    barrier
    barrier
    kill $! 2>/dev/null || true
    serve listens_on_tcp ib_write_bw --gid-index "$LAB_GID4" --CPU-freq >/dev/null
    ;;
2)
    ping -O -i 0.5 -W 5 10.0.0.2 >/tmp/pings &
    barrier
    barrier
    barrier
    kill $!
    sent=$(grep 'bytes from' /tmp/pings | tail -1 | grep -oP 'icmp_seq=\K\d+')
    expect "the number of replies" "$(grep -c 'bytes from' /tmp/pings)" == "$sent"
    expect_clean_kernel_log
    expect_output '"name":"nic2"[^}]*"crashes":0' wasmnic ctl nics --json
    ;;
esac
barrier
echo "ok crash"
