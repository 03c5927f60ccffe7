#!/bin/bash
# Two guests: verbs that cross the wire, beyond those in basics.sh and interop.sh.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

counter() {
    rdma -j statistic show link "$LAB_RDMA_DEVICE/1" | jq -e ".[0].$1"
}

# expect_counted COUNTER OPERATOR NUMBER COMMAND...
# Checks by how much the command raises one of the server's counters.
expect_counted() {
    local before after
    before=$(counter "$1")
    "${@:4}"
    barrier
    after=$(counter "$1")
    ! is_server || expect "the rise of $1" $((after - before)) "$2" "$3"
}

check_queue_pair_states() {
    "$here/queue_pairs.py"
}

check_shared_receive_queue() {
    pingpong srq
}

check_xrc() {
    pair ibv_xsrq_pingpong -g "$LAB_GID4" -n 100
}

check_many_queue_pairs() {
    perftest ib_write_bw --qp 32 --tx-depth 2 -n 20 -s 5000
}

check_atomics_in_flight() {
    perftest ib_atomic_bw -n 500 --atomic_type FETCH_AND_ADD
    perftest ib_atomic_bw -n 500 --atomic_type CMP_AND_SWAP
}

has_no_tentative_address() {
    [[ ! $(ip -6 address show dev "$1" tentative) ]]
}

check_vlan() {
    ip link add link "$LAB_NETDEV" name vlan7 up type vlan id 7
    ip address add "10.0.7.$((LAB_INDEX + 1))/24" dev vlan7
    ip address add "fd07::$((LAB_INDEX + 1))/64" dev vlan7 nodad
    # Linux solicits a neighbour from its link-local address, and may take as long to check that as
    # rping waits for the neighbour.
    eventually has_no_tentative_address vlan7
    barrier
    rping_at 10.0.7.1
    rping_at fd07::1
    barrier
    ip link delete vlan7
}

check_roce_v1() {
    expect "the index of the IPv4 RoCEv2 GID" "$LAB_GID4" == 3
    expect_output 'RoCE v1' cat "/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1/gid_attrs/types/2"
    pingpong rc -g 2 -n 10
    pingpong ud -g 0 -n 10
}

# It falls back to TCP without a word, so only a counter shows that it used RDMA.
check_smc() {
    if ! modinfo smc &>/dev/null; then
        skipped="this kernel was built without it"
        return
    fi
    modprobe smc
    expect_counted rx_write_requests '>' 0 echo-test smc 3
}

check_two_macvlans_of_one_nic() {
    local pod
    for pod in 1 2; do
        ip netns add pod$pod
        ip link add link "$LAB_NETDEV" name net$pod type macvlan mode bridge
        ip link set net$pod netns pod$pod up
        ip -n pod$pod address add "10.$((LAB_INDEX + 1)).0.$pod/24" dev net$pod
    done
    local rping=(timeout 60 rping -V -C 2 -a "10.$((LAB_INDEX + 1)).0.1")
    ip netns exec pod1 "${rping[@]}" -s &
    eventually ip netns exec pod1 sh -c 'rdma resource show cm_id | grep -q LISTEN'
    expect_output 'ping data: rdma-ping-1' ip netns exec pod2 "${rping[@]}" -c -v
    wait $!
    ip -all netns delete
}

check_latency_with_events() {
    perftest ib_send_lat --events -n 50
}

check_multicast() {
    local join=(timeout 60 mckey -m 239.1.2.3 -b "$LAB_IP4" -C 10)
    if is_server; then
        "${join[@]}" &
        eventually grep -q 030201EF /proc/net/igmp
        barrier
        wait $!
    else
        barrier
        "${join[@]}" -s -l
    fi
}

check_2m_pages() {
    echo 8 >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
    transfers --page-size $((2 << 20))
    echo 0 >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
}

# Needs: --memory 4096 --append 'hugepagesz=1G hugepages=1'
check_1g_pages() {
    transfers --page-size $((1 << 30))
}

check_request_counters() {
    expect_counted rx_write_requests == 100 perftest ib_write_bw -n 100 -s 1024
    expect_counted rx_read_requests == 100 perftest ib_read_bw -n 100 -s 1024
    expect_counted rx_atomic_requests == 100 perftest ib_atomic_bw -n 100
    expect_counted out_of_buffer '>' 0 transfers --cases rc-late-receive
}

check_port_counters() {
    local counters=/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1/counters direction=xmit
    ! is_server || direction=rcv
    local packets words
    packets=$(<"$counters/port_${direction}_packets")
    words=$(<"$counters/port_${direction}_data")
    perftest ib_write_bw -n 100 -s 8192
    expect "packets counted" $(($(<"$counters/port_${direction}_packets") - packets)) '>=' 200
    expect "bytes counted" $((4 * ($(<"$counters/port_${direction}_data") - words))) '>=' 819200
}

run_checks "$@"
