#!/bin/bash
# One guest in each of two labs, which share a folder. The argument is this lab's number, 0 or 1.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

# Each lab gave its guest the same addresses, and has a barrier of its own.
LAB_INDEX=$1
barrier() {
    local marks=("/share/$LAB_INDEX".*)
    : >"/share/$LAB_INDEX.${#marks[@]}"
    eventually test -e "/share/$((1 - LAB_INDEX)).${#marks[@]}"
}

ip address flush dev "$LAB_NETDEV"
ip link set "$LAB_NETDEV" address "02:00:00:00:77:0$LAB_INDEX"
ip address add "10.0.77.$((LAB_INDEX + 1))/24" dev "$LAB_NETDEV"
barrier
for server in 0 1; do
    rping_at "10.0.77.$((server + 1))"
done
barrier
expect_clean_kernel_log
echo "ok rping between labs"
