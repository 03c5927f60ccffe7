#!/bin/bash
# configs/subfunctions.toml with two guests on the debug kernel, --no-nic-up, and the packages
# openvswitch-common/bookworm and openvswitch-switch/bookworm.
# Guest 0 offloads its flows. Guest 1 is a plain peer, with the kernel's own VXLAN.
# shellcheck source=guest-tests/scripts/representors.sh
. "$(dirname "$0")/representors.sh"

PATH+=:/usr/lib/openvswitch-switch
export OVS_RUNDIR=/run/openvswitch

with_ip_packets='.*eth_type\(0x0800.*packets:[1-9]'
from_subfunction='eth\(src=02:00:00:00:05:01'$with_ip_packets
into_tunnel=$from_subfunction'.*set\(tunnel\(tun_id=0x9'
out_of_tunnel='(^|,)tunnel\(tun_id=0x9'$with_ip_packets

# is_offloaded ADDRESS FLOW
is_offloaded() {
    reaches "$1" ip netns exec sf1 &&
        grep -qE "$2" <<<"$(ovs-appctl dpctl/dump-flows type=offloaded)"
}

# expect_offload ADDRESS FLOW COUNT...
# The command COUNT prints how many of the flow's frames the kernel has had.
expect_offload() {
    local before
    eventually is_offloaded "$1" "$2"
    before=$("${@:3}")
    ip netns exec sf1 ping -q -c 100 -i 0.02 -w 60 "$1" >/dev/null
    expect "what the kernel has seen of 100 pings" $(($("${@:3}") - before)) '<' 20
}

start_switch() {
    modprobe --all openvswitch vport-vxlan
    mkdir -p $OVS_RUNDIR
    ovsdb-tool create /tmp/switch.db
    ovsdb-server /tmp/switch.db --remote=punix:$OVS_RUNDIR/db.sock --pidfile --detach
    ovs-vsctl --no-wait init -- set Open_vSwitch . other_config:hw-offload=true other_config:max-idle=60000
    ovs-vswitchd --pidfile --detach -vconsole:warn
    # Before the NIC is there: Linux 6.12.117 takes a mutex under a spinlock to tell one of a new VXLAN port.
    ovs-vsctl add-br overlay -- add-port overlay tunnel -- set interface tunnel type=vxlan options:key=9 \
        options:local_ip="$LAB_IP4" options:remote_ip="$LAB_PEER_IP4"
}

check_start() {
    ! is_server || start_switch
    nic_up
    is_server || return 0
    set_mode switchdev
    ip link set "$LAB_NETDEV" up
    add_subfunction 1
    open_subfunction 1
}

check_bridge() {
    is_server || return 0
    ovs-vsctl add-br plain -- add-port plain rep1 -- add-port plain "$LAB_NETDEV"
    expect_offload 10.0.0.2 "$from_subfunction" frames_seen_by rep1
    ovs-vsctl del-br plain
}

check_vxlan() {
    give_peer_vxlan
    is_server || return 0
    ip address replace "$LAB_IP4/24" dev "$LAB_NETDEV"
    ip -n sf1 address add 10.0.9.1/24 dev sf1
    ovs-vsctl add-port overlay rep1
    expect_offload 10.0.9.2 "$into_tunnel" frames_seen_by rep1
    expect_offload 10.0.9.2 "$out_of_tunnel" cat /sys/class/net/vxlan_sys_4789/statistics/rx_packets
}

run_checks "$@"
