#!/bin/bash
# Two guests: each kind of fault, and the reaction of the driver or the application.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

# with_fault 'KEY=VALUE...' COMMAND...
# The rule must hit at least once.
with_fault() {
    local keys id
    read -ra keys <<<"$1"
    ! is_server || id=$(wasmnic ctl add-fault "${keys[@]}")
    barrier
    "${@:2}"
    barrier
    if is_server; then
        [[ $(wasmnic ctl faults --json) != *'"hits":0'* ]] || fail "no hit for: $1"
        wasmnic ctl remove-fault "$id"
    fi
}

# The server's counter must rise while the client writes.
writes_raise() {
    local before
    before=$(hardware_counter "$1")
    perftest ib_write_bw -s 16384 -n 50 >/dev/null
    ! is_server || expect "$1" "$(hardware_counter "$1")" '>' "$before"
}

# Runs a pair of programs, whose client must fail with these words.
client_fails() {
    local output
    if is_server; then
        timeout 20 "${@:2}" &>/dev/null &
        local process=$!
        eventually listens_on_tcp
        barrier
        barrier
        kill "$process" 2>/dev/null || true
    else
        barrier
        ! output=$(timeout 20 "${@:2}" "$LAB_PEER_IP4" 2>&1) || fail "it succeeded: $output"
        [[ $output =~ $1 ]] || fail "no '$1' in: $output"
        barrier
    fi
}

on_server() {
    ! is_server || "$@"
}

check_drop() {
    with_fault 'effect=drop opcode=rc-write-middle nth=7' writes_raise out_of_sequence
}

check_repeat() {
    with_fault 'effect=repeat opcode=rc-write-last every=5' writes_raise duplicate_request
}

check_reorder() {
    with_fault 'effect=reorder opcode=rc-write-first nth=3' writes_raise out_of_sequence
}

check_corrupt() {
    with_fault 'effect=corrupt opcode=rc-write-middle nth=7' writes_raise out_of_sequence
    on_server expect_output 'bad_icrc +1' wasmnic ctl counters nic0
}

check_mark() {
    with_fault 'effect=mark port=nic1 traffic=roce' writes_raise np_ecn_marked_roce_packets
}

check_delay() {
    with_fault 'effect=delay port=nic1 delay_us=300000' \
        on_server expect_output 'time=([3-9][0-9]{2}|[0-9]{4}) ms' ping -c 1 "$LAB_PEER_IP4"
}

check_set_field() {
    with_fault 'effect=set opcode=rc-write-first field=reth.key value=0xbad' \
        client_fails 'Failed status 10' ib_write_bw -x "$LAB_GID4" -F -n 10
}

check_lost_connection_messages() {
    with_fault 'effect=drop cm=rep nth=1' rping_pair
    with_fault 'effect=drop cm=rtu nth=1' rping_pair
}

echo_requests() {
    awk '$1 == "Icmp:" && !column { for (i = 1; i <= NF; i++) if ($i == "InEchos") column = i; next }
         $1 == "Icmp:" { print $column }' /proc/net/snmp
}

has_more_echo_requests_than() {
    (($(echo_requests) > $1))
}

check_inject() {
    if is_server; then
        barrier
        local before
        before=$(echo_requests)
        wasmnic ctl inject nic1 ping.pcapng
        eventually has_more_echo_requests_than "$before"
    else
        wasmnic ctl start-capture ping.pcapng
        ping -q -c 1 "$LAB_PEER_IP4" >/dev/null
        wasmnic ctl stop-capture
        barrier
    fi
}

port_is() {
    [[ $(<"/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1/state") == *$1 ]]
}

check_link() {
    if is_server; then
        wasmnic ctl link nic0 down
        eventually port_is DOWN
        wasmnic ctl link nic0 up
        eventually port_is ACTIVE
    fi
    barrier
    expect_traffic
}

check_fail_command() {
    with_fault 'nic=nic1 effect=fail-command command=CREATE_QP context=user status=no-resources' \
        client_fails "Couldn't create QP" ibv_rc_pingpong -g "$LAB_GID4"
    dmesg --clear
}

takes_two_seconds() {
    local start=$SECONDS
    ibv_devinfo >/dev/null
    expect "the time" $((SECONDS - start)) '>=' 2
}

check_delay_command() {
    with_fault 'nic=nic0 effect=delay-command command=CREATE_UCTX delay_ms=2000 times=1' \
        on_server takes_two_seconds
}

check_fail_request() {
    with_fault 'nic=nic1 effect=fail-request request=send nth=5 status=retries-exceeded' \
        client_fails 'transport retry counter exceeded' ibv_rc_pingpong -g "$LAB_GID4"
}

check_event() {
    on_server "$here/injected_event.py"
}

has_seen_syndrome() {
    [[ $(devlink health diagnose "pci/$LAB_PCI" reporter fw) == *"Syndrome: $1 "* &&
        $(devlink health show "pci/$LAB_PCI" reporter fw) == *"error 1 "* ]]
}

check_health() {
    with_fault 'nic=nic0 effect=health syndrome=0x10' on_server eventually has_seen_syndrome 16
    dmesg --clear
}

has_recovered() {
    [[ $(devlink health show "pci/$LAB_PCI" reporter fw_fatal) == *"state healthy error $1 recover $1"* ]]
}

# Only new firmware ends the last two faults.
check_lost_interrupt_and_hung_command() {
    if is_server; then
        local id
        id=$(wasmnic ctl add-fault nic=nic0 effect=lose-interrupt vector=1)
        ! ping -q -c 2 -i 0.5 -W 1 "$LAB_PEER_IP4" >/dev/null || fail "replies arrive with no interrupt"
        wasmnic ctl remove-fault "$id"

        wasmnic ctl add-fault nic=nic0 effect=hang-command command=CREATE_UCTX times=1 >/dev/null
        ibv_devinfo &>/dev/null &
        local stuck=$!
        eventually grep -q '^State:.D' "/proc/$stuck/status"
        sleep 2
        kill -0 "$stuck" || fail "the hung command returned"
        wasmnic ctl reload nic0
        wait "$stuck" || true
        eventually has_recovered 1
        dmesg --clear
    fi
    nic_up
    expect_traffic
}

run_checks "$@"
