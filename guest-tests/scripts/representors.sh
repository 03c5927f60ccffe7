# shellcheck shell=bash
# What the suites of the eswitch share. Guest 0 is its manager.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "${BASH_SOURCE[0]}")/suite.sh"

manager=pci/$LAB_PCI

set_mode() {
    devlink dev eswitch set "$manager" mode "$1"
    expect_output "mode $1" devlink dev eswitch show "$manager"
}

# port_of CONDITION
# Prints the devlink port of the manager for which a condition of jq holds, and its netdev.
port_of() {
    devlink -j port show | jq -er --arg manager "$manager/" \
        ".port | to_entries[] | select((.key | startswith(\$manager)) and (.value | $1)) | .key + \" \" + .value.netdev"
}

# reaches ADDRESS [PREFIX...]
reaches() {
    "${@:2}" ping -q -c 3 -i 0.01 -w 30 "$1" >/dev/null
}

does_not_reach() {
    ! "${@:2}" ping -q -c 3 -i 0.01 -W 1 "$1" >/dev/null || fail "$1 answers"
}

# What has gone through the CPU, and not through the eswitch alone.
frames_seen_by() {
    ethtool -S "$1" | awk '$1 == "rx_packets:" { print $2 }'
}

give_peer_vxlan() {
    if ! is_server; then
        ip link add vxlan9 up type vxlan id 9 remote "$LAB_PEER_IP4" dstport 4789
        ip address add 10.0.9.2/24 dev vxlan9
    fi
    barrier
}

# find_subfunction NUMBER
# Sets `device`, once the subfunction's driver has taken it.
find_subfunction() {
    local folder
    for folder in /sys/bus/auxiliary/drivers/mlx5_core.sf/mlx5_core.sf.*; do
        device=${folder##*/}
        [[ $(<"$folder/sfnum") != "$1" ]] || { devlink dev show "auxiliary/$device" &>/dev/null && return; }
    done
    return 1
}

# add_subfunction NUMBER
# Its representor is `repNUMBER`. It has no netdev yet.
add_subfunction() {
    local port netdev
    # A number is free again only some time after its port has gone, once its driver has let go.
    eventually devlink port add "$manager" flavour pcisf pfnum 0 sfnum "$1" >/dev/null
    read -r port netdev < <(port_of ".sfnum == $1")
    ip link set "$netdev" name "rep$1" up
    devlink port function set "$port" hw_addr "$(printf 02:00:00:00:05:%02x "$1")" state active
    eventually find_subfunction "$1"
}

# open_subfunction NUMBER
# Gives it the netdev `sfNUMBER`, with the address 10.0.0.(100 + NUMBER), in a namespace of that name.
open_subfunction() {
    local name=sf$1 device feature
    find_subfunction "$1"
    for feature in roce eth rdma; do
        devlink dev param set "auxiliary/$device" name "enable_$feature" value true cmode driverinit
    done
    ip netns add "$name"
    devlink dev reload "auxiliary/$device" netns "$name" >/dev/null
    ip -n "$name" -batch - <<END
link set eth0 name $name up
address add 10.0.0.$((100 + $1))/24 dev $name
END
}

remove_subfunction() {
    local port
    read -r port _ < <(port_of ".sfnum == $1")
    devlink port del "$port"
}
