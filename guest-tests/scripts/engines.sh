#!/bin/bash
# Two guests: what a ConnectX does to the bytes besides moving them, and at what rate it moves them.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"
# shellcheck source=guest-tests/src/guest/disks
. /lab/disks

# engines CASE...
engines() {
    ! is_server || "$here/engines.py" --gid-index "$(gid_index)" "$@"
}

check_keys() {
    engines signatures cipher source_port
}

check_masked_atomics() {
    engines masked_atomics
}

check_rates() {
    engines rates
}

# The kernel that has it lets packets overtake each other, and nothing is sent again.
check_any_order() {
    if [[ $(uname -r) == 6.* ]]; then
        skipped="the kernel cannot ask for it"
        return
    fi
    # perftest asks for it by itself, on DC too.
    pair ib_write_bw -n 20 --CPU-freq --gid-index "$(gid_index)" --connection DC | grep -E '^ *[0-9]+ '
    is_server || return 0
    local rule gaps
    gaps=$(hardware_counter packet_seq_err)
    rule=$(wasmnic ctl add-fault port=nic0 opcode=rc-write-middle effect=reorder every=7)
    engines any_order
    expect "the packets that were overtaken" "$(hits_of "$rule")" '>' 10
    expect "the times that it went back" "$(hardware_counter packet_seq_err)" == "$gaps"
    wasmnic ctl remove-fault "$rule"
}

hits_of() {
    wasmnic ctl faults --json | jq ".[] | select(.id == $1) | .hits"
}

check_datagram_paging() {
    transfers --on-demand --cases ud-send
}

# expect_at_most_megabits NUMBER
expect_at_most_megabits() {
    if is_server; then
        serve listens_for_iperf iperf3 --server --one-off >/dev/null
        return
    fi
    local rate
    rate=$(connect iperf3 --client "$LAB_PEER_IP4" --time 3 --omit 1 --json |
        jq '.end.sum_received.bits_per_second / 10000 | floor')
    echo "$((rate / $1))% of $1 Mb/s"
    expect "the rate" "$rate" '>' 0
    expect "the rate in percent" $((rate / $1)) '<=' 105
}

listens_for_iperf() {
    grep -q ':1451 0*:0000 0A' /proc/net/tcp /proc/net/tcp6
}

check_ethernet_rates() {
    local limit=/sys/class/net/$LAB_NETDEV/queues/tx-0/tx_maxrate
    echo 40 >"$limit"
    expect_at_most_megabits 40
    echo 0 >"$limit"

    tc qdisc add dev "$LAB_NETDEV" root handle 1: htb offload
    tc class add dev "$LAB_NETDEV" parent 1: classid 1:1 htb rate 10mbit ceil 24mbit
    tc qdisc add dev "$LAB_NETDEV" clsact
    tc filter add dev "$LAB_NETDEV" egress matchall skip_hw action skbedit priority 1:1
    expect_at_most_megabits 24
    tc qdisc del dev "$LAB_NETDEV" clsact
    tc qdisc del dev "$LAB_NETDEV" root
}

# The target's disk checks each block's guard too, so both NICs must keep it whole.
check_protection_information() {
    local rule disk
    expected_warning='Got SIGERR'
    if is_server; then
        modprobe --all sd_mod
        modprobe scsi_debug dev_size_mb=8 dif=1 dix=1 ato=1 delay=0
        eventually find_disk
        protected=1 export_nvme "$disk"
        barrier
        barrier
        expect_output 'PI error found type 0 expected' dmesg
        return
    fi
    barrier
    attach_nvme "$LAB_PEER_IP4"
    eventually find_disk
    expect_output T10-DIF-TYPE1-CRC cat "/sys/block/${disk##*/}/integrity/format"
    head --bytes 2M /dev/urandom >/tmp/noise
    dd if=/tmp/noise of="$disk" bs=256k oflag=direct status=none
    dd if="$disk" bs=64k count=32 iflag=direct status=none | cmp - /tmp/noise

    # A write's data comes in read responses, and a read's in writes.
    local spoil=(wasmnic ctl add-fault effect=set field=payload.start value=0x5b01)
    rule=$("${spoil[@]}" port=nic1 opcode=rc-read-response-first)
    ! dd if=/tmp/noise of="$disk" bs=8k count=1 oflag=direct 2>/dev/null || fail "a spoilt write succeeded"
    wasmnic ctl remove-fault "$rule"
    rule=$("${spoil[@]}" port=nic0 opcode=rc-write-first)
    ! dd if="$disk" of=/dev/null bs=8k count=1 iflag=direct 2>/dev/null || fail "a spoilt read succeeded"
    wasmnic ctl remove-fault "$rule"
    # NVMe's status for a wrong guard, for the write and for the read.
    expect_output 'Cmd\(0x1\).*sct 0x2 / sc 0x82' dmesg
    expect_output 'Cmd\(0x2\).*sct 0x2 / sc 0x82' dmesg
    dd if="$disk" bs=1M count=2 iflag=direct status=none | cmp - /tmp/noise
    detach_nvme
    barrier
}

run_checks "$@"
