#!/bin/bash
# Two guests that may have different NICs: each kind of traffic, in each direction and IP version.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

check_checked_transfers() {
    every_way transfers
}

check_pingpong() {
    every_way pingpong rc -s 20000
    every_way pingpong uc -s 20000
    every_way pingpong ud
}

check_rping() {
    every_way rping_pair
}

run_checks "$@"
