#!/bin/bash
# Two guests on configs/infiniband.toml: the subnet, as the stock manager and tools see it.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"
# shellcheck source=guest-tests/scripts/subnet.sh
. "$here/subnet.sh"

peer=nic$((1 - LAB_INDEX))

check_manager() {
    ((LAB_INDEX > 0)) || expect_content_manager
    expect_output "sm lid $(lid_of nic0) .*SMINFO_MASTER" sminfo
}

check_ports() {
    expect_output "State: Active.*LinkUp.*Rate: 100.*Base lid: $(lid_of "nic$LAB_INDEX").*InfiniBand" ibstat
    expect_output 'MT4123' ibstat
    local links
    links=$(iblinkinfo --switches-only)
    [[ $links =~ \ 1\[.*4X\ +25.78125\ Gbps\ Active.*nic0.*\ 2\[.*Active.*nic1 ]] || fail "$links"
    expect "the number of nodes" "$(ibnetdiscover --list | wc -l)" == 3
    expect_output "$(printf '0x%04x 002' "$(lid_of nic1)")[^:]*:[^:]*: 'nic1'" ibroute "$(lid_of switch)"
}

check_administrator() {
    expect_output 'ff12:401b:ffff::ffff:ffff' saquery -g
    expect_output "dlid\.+$(lid_of "$peer").*mtu\.+0x85.*rate\.+0x90" \
        saquery -p --src-to-dst "$(<"$port/lid"):$(lid_of "$peer")"
}

# The question for a description becomes one for the node's information, which has its GUID.
check_faults() {
    ! is_server || return 0
    local lid guid rule
    lid=$(lid_of nic1) guid=$(smpquery nodeinfo "$lid" | sed -n 's/^Guid:\.*0x//p')
    rule=$(wasmnic ctl add-fault attribute=node-description effect=set field=mad.attribute_id value=0x11)
    [[ $(smpdump "$lid" 0x10 | tr -d ' \n') == *"$guid"* ]] || fail "the rule had no effect"
    wasmnic ctl remove-fault "$rule"
}

check_vendor_ping() {
    if is_server; then
        ibping --Server &
        eventually has_open_umad $!
        barrier
        barrier
        kill $!
    else
        barrier
        expect_output '2 packets transmitted, 2 received' ibping -c 2 "$(lid_of nic0)"
        barrier
    fi
}

has_open_umad() {
    [[ $(ls -l "/proc/$1/fd") == *umad* ]] && pause 0.5
}

check_ipoib() {
    local mode size
    for mode in connected:65520 datagram:2044; do
        echo "${mode%:*}" >"/sys/class/net/$LAB_NETDEV/mode"
        ip link set "$LAB_NETDEV" mtu "${mode#*:}"
        barrier
        eventually ping -q -c 1 -w 2 -M "do" -s $((${mode#*:} - 28)) "$LAB_PEER_IP4" >/dev/null
        for size in 56 30000; do
            ping -q -c 1 -w 30 -s $size "$LAB_PEER_IP6" >/dev/null
        done
        [[ $mode != connected* ]] || expect_output 'type RC state RTS' rdma resource show qp
        barrier
    done
}

check_pingpongs_by_lid() {
    local kind output
    for kind in rc uc ud srq; do
        output=$(pair "ibv_${kind}_pingpong" -c -n 50)
        [[ $output != *invalid* && $output == *"GID ::"*" iters in "* ]] || fail "$kind: $output"
    done
    pair ibv_xsrq_pingpong -n 50
}

check_rping() {
    rping_pair
}

check_perftest() {
    local program
    for program in write_bw read_bw send_bw atomic_bw send_lat; do
        pair "ib_$program" -n 50 --CPU-freq | grep -E '^ *[0-9]+ '
    done
    pair ib_write_bw -n 50 --CPU-freq --connection DC | grep -E '^ *[0-9]+ '
    pair ib_send_bw -n 50 --CPU-freq --connection UD --mcg --size 1024 | grep -E '^ *[0-9]+ '
}

# The writer's port, the switch's two and the target's must all count the same 200 packets.
check_counters() {
    local switch ports place before=() index=0
    switch=$(lid_of switch)
    ports=("Xmit $(lid_of nic1) 1" "Rcv $switch 2" "Xmit $switch 1" "Rcv $(lid_of nic0) 1")
    for place in "${ports[@]}"; do
        is_server || before+=("$(words "$place")")
    done
    pair ib_write_bw -n 100 -s 8192 --CPU-freq >/dev/null
    ! is_server || return 0
    for place in "${ports[@]}"; do
        local bytes=$((4 * ($(words "$place") - before[index++])))
        expect "the bytes at $place" $bytes '>=' $((100 * (8192 + 2 * 24 + 16)))
        expect "the bytes at $place" $bytes '<' 900000
    done
    perfquery --extended --Reset_only "$switch" 2
    expect "the words after a reset" "$(words "Rcv $switch 2")" '<' 1000
}

# words "Xmit|Rcv LID PORT"
words() {
    # shellcheck disable=SC2086 # It is two arguments.
    perfquery --extended ${1#* } | sed -n "s/^Port${1%% *}Data:\.*//p"
}

check_disabled_port() {
    local switch
    switch=$(lid_of switch)
    barrier
    if is_server; then ibportstate "$switch" 2 disable >/dev/null; else eventually is_in DOWN; fi
    barrier
    if is_server; then
        expect_output 'LinkState:\.+Down.*PhysLinkState:\.+Disabled' ibportstate "$switch" 2 query
        expect_output 'LinkDownedCounter:\.+1' perfquery "$switch" 2
        ibportstate "$switch" 2 enable >/dev/null
    else
        eventually is_in ACTIVE
    fi
    barrier
    expect_traffic
}

check_driver_reload() {
    unload_driver
    nic_up
    expect_traffic
}

check_osmtest() {
    ! is_server || return 0
    cd /tmp
    osmtest -f c >/dev/null
    expect_output 'TEST "All Validations" PASS' osmtest -f a -w 1
}

check_lid_ranges() {
    restart_manager --lmc 2
    eventually grep -q 2 "$port/lid_mask_count"
    barrier
    local last=$(($(lid_of "$peer") + 3))
    eventually smpquery nodedesc $last >/dev/null
    expect_output "$peer" smpquery nodedesc $last
    expect_traffic
    restart_manager
}

check_management_key() {
    printf 'm_key 0x5ec2e7\nm_key_protection_level 2\n' >/tmp/opensm.conf
    restart_manager --config /tmp/opensm.conf
    ! is_server || return 0
    ! smpquery --timeout 100 --Direct nodeinfo 0,1 &>/dev/null || fail "the switch needs no key"
    expect_output 'MkeyViolations:\.+[1-9]' smpquery --m_key 0x5ec2e7 --Direct portinfo 0,1 0
}

run_checks "$@"
