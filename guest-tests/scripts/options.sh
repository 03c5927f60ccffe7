#!/bin/bash
# Two guests: the options of perftest and of rdma-core's example programs. Each works, or is refused
# at once and named in docs/mlx5.md.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

listens() {
    listens_on_tcp || listens_on_rdma_cm
}

# try CLIENT_OPTIONS COMMAND...
# Succeeds if this guest's end does. A program may fail before it listens.
try() {
    local to_server status=0
    read -ra to_server <<<"$1"
    barrier
    if is_server; then
        timeout 25 "${@:2}" &>/tmp/output &
        eventually is_ready_or_gone listens $!
        barrier
        wait $! || status=$?
    else
        barrier
        timeout 25 "${@:2}" "${to_server[@]}" &>/tmp/output || status=$?
    fi
    return $status
}

# all works|is_refused CLIENT_OPTIONS COMMON_OPTIONS
# Takes a command from each line of its input, and goes on after one that surprises.
all() {
    local words common outcome surprises=0
    read -ra common <<<"$3"
    while read -ra words; do
        outcome=0
        try "$2" "${words[0]}" "${common[@]}" "${words[@]:1}" </dev/null || outcome=$?
        if ! "$1" $outcome; then
            echo "${words[*]} exited with $outcome: $(tail -n 4 /tmp/output)"
            surprises=$((surprises + 1))
        fi
    done
    barrier
    expect "the number of surprises" $surprises == 0
}

works() {
    (($1 == 0)) && ! grep -q 'invalid data' /tmp/output
}

is_refused() {
    (($1 > 0 && $1 < 124))
}

check_perftest() {
    echo 8 >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
    echo 0x12345678,0x9abcdef0 >/tmp/payload
    all works "$LAB_PEER_IP4" "-F -n 20" <<END
ib_write_bw -b --report-both --mr_per_qp -q 4 -t 8 -Q 4
ib_write_bw -s 64 -I 64 -l 4
ib_write_bw -x 0 -m 256 -s 1000
ib_write_bw -x 2 --tclass=106 -S 3 --flow_label=5,6
ib_write_bw -x $LAB_GID6 --ipv6 --use_old_post_send --disable_pcie_relaxed
ib_write_bw -R -T 106
ib_write_bw -z
ib_write_bw --reversed --perform_warm_up
ib_write_bw --write_with_imm
ib_write_bw --use_hugepages --payload_file_path=/tmp/payload
ib_write_bw --odp
ib_write_bw --use-null-mr
ib_write_bw -c UC --no_ddp
ib_write_bw -c XRC -b
ib_write_bw -c DC -q 2
ib_write_bw -c DC --log_dci_streams=2
ib_write_bw --rate_limit=1 --rate_limit_type=SW --burst_size=4
ib_write_bw -u 20 --retry_count=3 -W counters/port_xmit_data,hw_counters/out_of_buffer
ib_write_lat -s 64 --write_with_imm
ib_read_bw -o 1 -e -X 0
ib_read_bw -c XRC --odp
ib_read_lat -c DC
ib_read_lat -e
ib_send_lat -e
ib_atomic_bw -A CMP_AND_SWAP -c DC
ib_atomic_lat -c XRC
ib_send_bw -c UD -b --recv_post_list=4
ib_send_bw -c UD -g -x 1
ib_send_bw -c UD -R
ib_send_bw -c UC -e
ib_send_bw -c DC
ib_send_bw --use-srq -q 2 --odp
ib_send_lat -c UD -e
END
}

check_perftest_refusals() {
    all is_refused "$LAB_PEER_IP4" "-F -n 20" <<END
ib_write_bw -O
ib_write_bw --pkey_index=1
ib_write_bw --no_lock
ib_write_bw --rate_limit=10 --rate_limit_type=PP
ib_write_bw --use_ooo
END
}

check_verbs_examples() {
    all works "$LAB_PEER_IP4" "-g $LAB_GID4 -n 10" <<END
ibv_rc_pingpong -c -o -P
ibv_rc_pingpong -c -O
ibv_rc_pingpong -c -t -N -l 3 -m 256
ibv_rc_pingpong -c -j -s 1000
ibv_uc_pingpong -c -e
ibv_ud_pingpong -c -e -l 3 -g 2
ibv_srq_pingpong -c -o -e -q 4
ibv_xsrq_pingpong -o -e
END
}

check_connection_manager_examples() {
    all works "-s $LAB_PEER_IP4" "" <<END
ucmatose -c 2 -t 106 -m
udaddy -c 2 -t 106
cmtime -c 4
cmtime -c 4 -q 1000 -m 1
rstream -S 5000 -C 10 -I 2 -T v
riostream -S 5000 -C 10 -I 2 -T v
END
    if is_server; then
        serve listens_on_rdma_cm rping -s -q -V -C 3
        serve listens_on_rdma_cm rdma_server
        serve listens_on_rdma_cm rdma_xserver -c x
    else
        connect rping -c -q -V -C 3 -a "$LAB_PEER_IP4"
        connect rdma_client -s "$LAB_PEER_IP4"
        connect rdma_xclient -c x -s "$LAB_PEER_IP4"
    fi
}

run_checks "$@"
