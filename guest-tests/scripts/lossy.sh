#!/bin/bash
# Two guests on a wire that loses packets: checked traffic completes, and the counters show how.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

check_rping() {
    rping_pair
}

check_recovery() {
    transfers --cases rc-send,rc-write,rc-read,rc-atomic
    local seen=$(($(hardware_counter out_of_sequence) + $(hardware_counter packet_seq_err)))
    expect "the number of gaps" "$seen" '>' 0
}

run_checks "$@"
