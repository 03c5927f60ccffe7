#!/bin/bash
# Two guests with two CPUs each: the network interface. Guest 1 sends, and guest 0 receives.
# shellcheck source=guest-tests/scripts/counted.sh
. "$(dirname "$0")/counted.sh"

# expect_frames arrive|vanish DESTINATION [VLAN]
expect_frames() {
    packets frames "$@"
}

has_carrier() {
    (($(<"/sys/class/net/$LAB_NETDEV/carrier") == $1))
}

flap_link() {
    is_server || return 0
    wasmnic ctl link nic0 down
    eventually has_carrier 0
    wasmnic ctl link nic0 up
    eventually has_carrier 1
}

check_settings() {
    expect_output 'driver: mlx5_core' ethtool -i "$LAB_NETDEV"
    expect_output 'Speed: [1-9][0-9]+Mb/s.*Duplex: Full.*Link detected: yes' ethtool "$LAB_NETDEV"
}

check_statistics() {
    expect_counted receiver rx_vport_unicast_packets '>=' 20 ping_peer
    expect_counted sender tx_vport_unicast_bytes '>=' 20000 ping_peer -s 1000
    expect_counted receiver rx_packets_phy '>=' 20 ping_peer
    expect_counted sender tx_bytes_phy '>=' 20000 ping_peer -s 1000
}

check_port_counters() {
    expect_counted receiver rx_1024_to_1518_bytes_phy '>=' 20 ping_peer -s 1200
    expect_counted receiver link_down_events_phy == 1 flap_link
    on_receiver expect_output '^1$' cat "/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1/counters/link_downed"
    expect "the number of bad ICRCs" "$(hardware_counter rx_icrc_encapsulated)" == 0
}

# With its offload off, the receiving kernel checks the sums that the sending NIC made.
check_transmit_checksums() {
    local family
    on_receiver ethtool -K "$LAB_NETDEV" rx off
    for family in 4 6; do
        expect_counted sender tx_csum_partial '>=' 64 packets udp-flows
        packets tcp
    done
    on_receiver ethtool -K "$LAB_NETDEV" rx on
}

check_receive_checksums() {
    local family
    for family in 4 6; do
        expect_counted receiver rx_csum_none '<' 32 packets udp-flows
        packets bad-checksum
    done
}

check_tcp_segmentation() {
    local family
    for family in 4 6; do
        expect_counted sender tx_tso_packets '>' 0 packets tcp
    done
}

check_udp_segmentation() {
    local family
    for family in 4 6; do
        expect_counted sender tx_tso_packets '>' 0 packets udp-segments
    done
}

check_offloads_behind_mpls() {
    local family
    modprobe -a mpls_router mpls_iptunnel
    if is_server; then
        echo 200 >/proc/sys/net/mpls/platform_labels
        echo 1 >"/proc/sys/net/mpls/conf/$LAB_NETDEV/input"
        ip -f mpls route add 100 dev lo
    fi
    local LAB_IP4=10.8.0.1 LAB_IP6=fd08::1 through=$LAB_PEER_IP4 through6=$LAB_PEER_IP6
    local LAB_PEER_IP4=$LAB_IP4 LAB_PEER_IP6=$LAB_IP6
    if is_server; then
        ip address add $LAB_IP4 dev lo
        ip address add $LAB_IP6 dev lo nodad
    else
        ip route add $LAB_IP4 encap mpls 100 via "$through"
        ip route add $LAB_IP6 encap mpls 100 via "$through6"
    fi
    for family in 4 6; do
        expect_offloaded_stream
    done
}

check_offloads_behind_a_routing_header() {
    local family=6 LAB_IP6=fd09::1 through=$LAB_PEER_IP6
    local LAB_PEER_IP6=$LAB_IP6
    if is_server; then
        echo 1 | tee /proc/sys/net/ipv6/conf/{all,"$LAB_NETDEV"}/seg6_enabled >/dev/null
        ip address add $LAB_IP6 dev lo nodad
    fi
    expect_offloaded_stream "$through"
}

check_big_tcp() {
    local family families=(4 6)
    # Linux 6.12's mlx5e trips its own check of memcpy on a long IPv6 packet, whatever the device.
    [[ $LAB_RDMA_DEVICE != mlx5* || $(uname -r) != 6.* ]] || families=(4)
    ip link set "$LAB_NETDEV" gso_max_size 262144
    for family in "${families[@]}"; do
        expect_offloaded_stream
    done
    ip link set "$LAB_NETDEV" gso_max_size 65536
}

check_timestamps() {
    expect_output hardware-raw-clock ethtool -T "$LAB_NETDEV"
    packets timestamps
}

check_rss() {
    local family
    for family in 4 6; do
        expect_counted receiver rx0_packets '>=' 10 packets udp-flows
        expect_counted receiver rx1_packets '>=' 10 packets udp-flows
    done
    family=4
    on_receiver ethtool -X "$LAB_NETDEV" weight 0 1
    expect_counted receiver rx1_packets '>=' 64 packets udp-flows
    on_receiver ethtool -X "$LAB_NETDEV" default
}

check_channels() {
    local count
    for count in 1 2; do
        ethtool -L "$LAB_NETDEV" combined $count
        expect_output "Current.*Combined:\s+$count" ethtool -l "$LAB_NETDEV"
        packets udp-flows
    done
}

check_rings() {
    local size
    for size in 128 1024; do
        ethtool -G "$LAB_NETDEV" rx $size tx $size
        expect_output "Current.*RX:\s+$size.*TX:\s+$size" ethtool -g "$LAB_NETDEV"
        packets tcp
    done
}

check_unicast_filter() {
    local other=02:00:00:00:99:01
    expect_frames vanish $other
    on_receiver bridge fdb add $other dev "$LAB_NETDEV" self
    expect_frames arrive $other
    on_receiver bridge fdb delete $other dev "$LAB_NETDEV" self
    expect_frames vanish $other
}

check_multicast_filter() {
    local group=01:00:5e:00:99:01
    expect_frames vanish $group
    on_receiver ip maddress add $group dev "$LAB_NETDEV"
    expect_frames arrive $group
    on_receiver ip maddress delete $group dev "$LAB_NETDEV"
    expect_frames vanish $group
    on_receiver ip link set "$LAB_NETDEV" allmulticast on
    expect_frames arrive $group
    on_receiver ip link set "$LAB_NETDEV" allmulticast off
}

check_promiscuous_mode() {
    local other=02:00:00:00:99:02
    # The driver warns of promiscuous mode while VLAN tags are stripped.
    on_receiver ethtool -K "$LAB_NETDEV" rxvlan off
    on_receiver ip link set "$LAB_NETDEV" promisc on
    expect_frames arrive $other
    on_receiver ip link set "$LAB_NETDEV" promisc off
    on_receiver ethtool -K "$LAB_NETDEV" rxvlan on
    expect_frames vanish $other
}

check_vlan_filter() {
    expect_frames vanish ff:ff:ff:ff:ff:ff 7
    ip link add link "$LAB_NETDEV" name vlan7 up type vlan id 7
    expect_frames arrive ff:ff:ff:ff:ff:ff 7
    expect_frames vanish ff:ff:ff:ff:ff:ff 8
    ip link delete vlan7
}

check_vlan_offloads() {
    local LAB_IP4=10.0.7.$((LAB_INDEX + 1)) LAB_PEER_IP4=10.0.7.$((2 - LAB_INDEX))
    ip link add link "$LAB_NETDEV" name vlan7 up type vlan id 7
    ip address add "$LAB_IP4/24" dev vlan7
    ethtool -K "$LAB_NETDEV" rxvlan off
    expect_counted receiver rx_removed_vlan_packets == 0 packets tcp
    ethtool -K "$LAB_NETDEV" rxvlan on
    expect_counted receiver rx_removed_vlan_packets '>' 0 packets tcp
    ip link delete vlan7
}

check_mtu() {
    local mtu
    for mtu in 1500 9000 "$LAB_MTU"; do
        ip link set "$LAB_NETDEV" mtu "$mtu"
        barrier
        ping_peer -M 'do' -s $((mtu - 28))
        packets tcp
        rping_pair
        barrier
    done
}

run_checks "$@"
