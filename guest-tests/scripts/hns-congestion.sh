#!/bin/bash
# Two guests with configs/hns-congestion.toml: guest 1 writes to guest 0 under each algorithm, and
# its NIC must do what the driver has written into the QP's context.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

cap=$((32 << 10))
# With its headers. The one that fills a window may overhang it.
packet=4200
writes=(ib_write_bw --no_ddp --gid-index "$LAB_GID4" --CPU-freq --size 262144 --tx-depth 4)
# They never get to a report, whose clock calibration can fail on a busy CPU.
writes+=(--run_infinitely --duration 3600)

listens_on() {
    grep -q ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
}

# of_qps ALGORITHM FILTER
# Gives a jq filter the sending NIC's QPs that have this algorithm.
of_qps() {
    wasmnic ctl objects nic1 qp --json | jq --exit-status "map(select(.congestion == \"$1\")) | $2"
}

# The last QP to be connected starts the traffic of all.
has_sent() {
    of_qps "$1" 'length == 2 and all(.most_in_flight > 0)' >/dev/null
}

has_marks() {
    (($(hardware_counter ecn_doorbell) > $1))
}

# start_writes ALGORITHM...
# Starts two QPs for each, which write until `stop_writes`. They poll, so they yield the CPU.
start_writes() {
    local algorithm port=18515 marks peer=()
    marks=$(hardware_counter ecn_doorbell)
    is_server || peer=("$LAB_PEER_IP4")
    for algorithm; do
        port=$((port + 1))
        is_server || barrier
        nice -n 19 "${writes[@]}" --qp 2 --port $port --congest_type="${algorithm^^}" "${peer[@]}" >/dev/null &
        if is_server; then
            eventually listens_on $port
            barrier
        else
            eventually has_sent "$algorithm"
        fi
    done
    ! is_server || eventually has_marks $((marks + 20))
    barrier
}

stop_writes() {
    local processes
    mapfile -t processes < <(jobs -p)
    ! is_server || barrier
    # A server may have ended with its client.
    kill "${processes[@]}" 2>/dev/null || true
    wait "${processes[@]}" || true
    is_server || barrier
}

# expect_window ALGORITHM capped|free
expect_window() {
    local limits peak
    limits=$(of_qps "$1" 'map(.window_limit) | add')
    peak=$(of_qps "$1" 'map(.most_in_flight) | max')
    echo "$1 has had $peak bytes in flight"
    if [[ $2 == capped ]]; then
        expect "the peak in flight of $1" "$peak" '<' $((cap + packet))
        expect "the number of capped windows of $1" "$limits" == 2
    else
        expect "the peak in flight of $1" "$peak" '>=' $((cap + packet))
        expect "the number of capped windows of $1" "$limits" == 0
    fi
}

check_algorithms_side_by_side() {
    start_writes dcqcn ldcp dip
    if ! is_server; then
        expect_window ldcp free
        expect_window dcqcn capped
        expect_window dip capped
        expect "the number of states under DIP" "$(of_qps dip 'map(.shared_state | numbers) | unique | length')" == 1
        expect "the number of states under DCQCN" "$(of_qps dcqcn 'map(.shared_state | numbers) | length')" == 0
        expect "CNPs received" "$(hardware_counter rx_cnp_pkt)" '>' 0
    fi
    stop_writes
}

check_hc3_is_not_offered() {
    ! (perftest ib_write_bw --congest_type=HC3) &>/tmp/hc3.log || fail "a QP got HC3"
    expect_output 'Unable to create QP' cat /tmp/hc3.log
    dmesg --clear
}

check_parameters() {
    local folder=/sys/kernel/debug/hns_roce/$LAB_PCI
    if [[ ! -e $folder/dcqcn_cc_param ]]; then
        skipped="this kernel's driver has none"
        return
    fi
    expect ai "$(<"$folder/dcqcn_cc_param/ai")" == 40
    expect cwd0 "$(<"$folder/ldcp_cc_param/cwd0")" == 16
    echo 60 >"$folder/dcqcn_cc_param/max_speed"
    echo 100 >"$folder/ldcp_cc_param/cwd0"
    start_writes dcqcn ldcp
    if ! is_server; then
        expect "the highest rate" "$(of_qps dcqcn 'map(.bits_per_second // 1e11) | max')" '<=' 60000000
        expect "the peak in flight" "$(of_qps ldcp 'map(.most_in_flight) | max')" '>=' $((90 * packet))
    fi
    stop_writes
    echo 0 >"$folder/dcqcn_cc_param/max_speed"
    echo 16 >"$folder/ldcp_cc_param/cwd0"
}

run_checks "$@"
