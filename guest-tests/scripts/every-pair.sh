#!/bin/bash
# Any number of guests, whose NICs may differ: checked RDMA from each to each other.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

# in_every_pair COMMAND...
# The guests that are in neither role only meet the two at their barrier.
in_every_pair() {
    local server client LAB_PEER_IP4
    for ((server = 0; server < LAB_COUNT; server++)); do
        for ((client = 0; client < LAB_COUNT; client++)); do
            ((client != server)) || continue
            LAB_PEER_IP4=10.0.0.$((server + 1))
            if ((LAB_INDEX == server || LAB_INDEX == client)); then "$@"; else barrier; fi
            barrier
            ((LAB_INDEX != client)) || echo "guest $client to guest $server: $*"
        done
    done
}

# hns has no UC.
check_checked_transfers() {
    in_every_pair transfers --cases rc-send,rc-write,rc-read,rc-atomic,ud-send
}

check_rping() {
    in_every_pair rping_pair
}

run_checks "$@"
