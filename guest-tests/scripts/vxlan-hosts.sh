#!/bin/bash
# Runs on the host, in network and mount namespaces of its own. Makes two machines that VXLAN joins,
# and runs a lab with one guest on each. The argument is the lab's binary.
set -euo pipefail

lab=$1
PATH=$PATH:/usr/sbin:/sbin

cat >tap.toml <<END
[[nic]]
name = "nic0"

[[port]]
name = "uplink"
kind = "tap"
interface = "tap0"
END

# `ip netns` keeps its names there.
mount -t tmpfs run /run
ip netns add host0
ip netns add host1
ip link add cable netns host0 type veth peer cable netns host1

labs=()
mkdir meeting
for host in 0 1; do
    ip -netns host$host -batch - <<END
address add 192.0.2.$((host + 1))/24 dev cable
link set cable mtu 9000 up
link add switch up type bridge
link add tunnel master switch up type vxlan id 1 dstport 4789 dev cable remote 192.0.2.$((2 - host))
tuntap add tap0 mode tap
link set tap0 mtu 4200 master switch up
END
    ip netns exec host$host "$lab" run --guests 1 --config tap.toml --timeout 180 \
        --share meeting --out host$host "$(dirname "$0")/two-labs.sh" $host &
    labs+=($!)
done

status=0
for process in "${labs[@]}"; do
    wait "$process" || status=$?
done
exit $status
