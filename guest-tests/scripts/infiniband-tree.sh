#!/bin/bash
# Two guests with --nics 4 on configs/infiniband-tree.toml: routing, failures and partitions.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"
# shellcheck source=guest-tests/scripts/subnet.sh
. "$here/subnet.sh"

# All of a guest's interfaces hear each ARP request.
echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore

# variable NAME NUMBER
variable() {
    local name=LAB_$1_$2
    (($2 > 0)) || name=LAB_$1
    echo "${!name}"
}

check_routes() {
    ((LAB_INDEX > 0)) || expect_content_manager
    expect "the number of nodes" "$(ibnetdiscover --list | wc -l)" == 14
    expect "the active ports of switches" "$(iblinkinfo --switches-only | grep -c Active)" == 24
    expect_output 'leaf0.*spine[01].*leaf3.*nic7' ibtracert "$(lid_of nic0)" "$(lid_of nic7)"
    local own lids
    lids=$(ibnetdiscover --ports | awk '$1 == "CA" { print $2 }')
    for own in 0 1 2 3; do
        for lid in $lids; do
            smpquery --Ca "$(variable RDMA_DEVICE $own)" nodedesc "$lid"
        done | sort -u | grep -c nic | grep -qx 8 || fail "NIC $own does not reach all eight"
        rping_at "10.0.$own.1"
    done
}

has_traffic() {
    (($(<"$port/counters/port_rcv_packets") > $1 + 1000))
}

spine_in_use() {
    ibtracert "$(lid_of nic0)" "$(lid_of nic4)" | grep -om 1 'spine[01]'
}

check_pulled_cable() {
    local rping_options=(-V -C 1500 -S 30000) spine before
    if ! is_server; then
        local pings
        pings=$(connect rping -c -v -a 10.0.0.1 "${rping_options[@]}" | grep -c '^ping data')
        expect "the number of pings" "$pings" == 1500
        return
    fi
    spine=$(spine_in_use) before=$(<"$port/counters/port_rcv_packets")
    timeout 300 rping -s -a 10.0.0.1 "${rping_options[@]}" &
    local server_process=$!
    eventually listens_on_rdma_cm
    barrier
    eventually has_traffic "$before"
    wasmnic ctl link "leaf0-$spine" down
    [[ -e /proc/$server_process ]] || fail "the traffic was over before the cable was pulled"
    wait $server_process
    [[ $(spine_in_use) != "$spine" ]] || fail "the route still leads over $spine"
    wasmnic ctl link "leaf0-$spine" up
}

manager_is_at() {
    [[ $(sminfo 2>&1) == *"sm lid $1 "*MASTER* ]]
}

check_standby_manager() {
    local standby
    standby=$(lid_of nic4)
    # It would hand over to the lower GUID, at equal priority.
    restart_manager --priority 5
    if ! is_server; then
        printf 'sminfo_polling_timeout 1000\npolling_retry_number 2\n' >/tmp/opensm.conf
        start_manager --config /tmp/opensm.conf
        eventually grep -qs 'Entering STANDBY' $manager_log
    fi
    barrier
    ! is_server || kill -KILL "$(</run/opensm.pid)"
    eventually manager_is_at "$standby"
    barrier
    eventually ping -q -c 1 -w 2 "$LAB_PEER_IP4" >/dev/null
    rping_at 10.0.1.1
    barrier
    ! is_server || start_manager --priority 5
    eventually manager_is_at "$(lid_of nic0)"
    is_server || stop_manager
}

guid_of() {
    ibnetdiscover --ports | awk -v name="'$1'" '$(NF - 3) == name { print $4 }'
}

# Each guest's first NIC is in the red partition, and its second in the blue one.
check_partitions() {
    ! is_server || cat >/tmp/partitions.conf <<END
Default=0x7fff, ipoib: ALL=limited, SELF=full;
red=0x1, ipoib: $(guid_of nic0)=full, $(guid_of nic4)=full;
blue=0x2, ipoib: $(guid_of nic1)=full, $(guid_of nic5)=full;
END
    restart_manager --Pconfig /tmp/partitions.conf
    local number device
    for number in 0 1; do
        device=$(variable RDMA_DEVICE $number)
        eventually grep -q "0x800$((number + 1))" "/sys/class/infiniband/$device/ports/1/pkeys/1"
        ip link add link "$(variable NETDEV $number)" name part$number up type ipoib pkey "0x800$((number + 1))"
        ip address add "10.1.$number.$((LAB_INDEX + 1))/24" dev part$number
        barrier
        eventually ping -q -c 1 -w 2 "10.1.$number.$((2 - LAB_INDEX))" >/dev/null
        rping_at "10.1.$number.1"
    done

    # By LID, and so past the administrator: red writes to blue.
    device=$(variable RDMA_DEVICE "$LAB_INDEX")
    local write=(ib_write_bw --ib-dev "$device" --pkey_index 1 -n 5 --qp-timeout 12 --CPU-freq) output
    if is_server; then
        timeout 60 "${write[@]}" &>/dev/null &
        eventually listens_on_tcp
        barrier
        wait $! || true
        expect_output 'bad_pkey_cntr:\s+0x[1-9a-f]' ibv_devinfo --verbose --ib-dev "$device"
    else
        barrier
        ! output=$(timeout 60 "${write[@]}" 10.1.0.1 2>&1) || fail "one partition has reached another"
        [[ $output == *"Failed status 12"* ]] || fail "$output"
    fi
}

run_checks "$@"
