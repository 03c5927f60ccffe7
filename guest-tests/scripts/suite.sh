# shellcheck shell=bash
# What the suites share. A suite is a script of check_NAME functions that ends with `run_checks`.
# Every guest runs every check, and the first command to fail ends the run.
set -Eeuo pipefail
shopt -s nullglob inherit_errexit
trap 'echo "FAILED at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

here=$(dirname "${BASH_SOURCE[0]}")

# A process is dear without KVM, so `barrier` and `pause` are functions here.
# shellcheck source=guest-tests/src/guest/channel
. /lab/channel
barrier() {
    await_lab barrier || return
}
# The first one changes `$!`.
pause 0.001

# The guest that is server in `pair`, and the IP version that it is reached by.
server=0
family=4

# run_checks [NAME...]
# Runs the named checks, or all in the order of the file. One that sets `skipped` says why.
run_checks() {
    local names=("$@") name
    ((${#names[@]})) || mapfile -t names < <(sed -n 's/^check_\(.*\)() {$/\1/p' "$0")
    for name in "${names[@]}"; do
        barrier
        local start=$SECONDS skipped=
        "check_$name"
        barrier
        expect_clean_kernel_log
        if [[ $skipped ]]; then
            echo "skip $name $skipped"
        else
            echo "ok $name ($((SECONDS - start)) s)"
        fi
    done
}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# expect WHAT NUMBER OPERATOR NUMBER
expect() {
    local condition="$2 $3 $4"
    ((condition)) || fail "$1 is $2, expected $3 $4"
}

# expect_output PATTERN COMMAND...
expect_output() {
    local output
    output=$("${@:2}")
    [[ $output =~ $1 ]] || fail "no '$1' in the output of '${*:2}':"$'\n'"$output"
}

# SMC tells of each new link at the level of a warning, and the kernel of a driver that the lab built.
expect_clean_kernel_log() {
    local log line pattern='mlx5|hns|[^a-z]efa|DMAR.*fault' harmless='] smc: |out-of-tree module taints'
    # The lab judges call traces, and knows the debug kernel's false alarm.
    harmless+='|tracking EEXIST|Modules linked in|\+0x'
    # No card has pages of such a size.
    harmless+='|slowdown with XSK frame size 4000'
    # The driver says these whenever a netdev becomes the uplink's representor.
    harmless+='|not supported in switchdev mode|Dropping C-tag vlan stripping|MPFS.FDB active'
    harmless+=${expected_warning:+|$expected_warning}
    log=$(dmesg --level=warn+)
    [[ $log =~ $pattern ]] || return 0
    while read -r line; do
        [[ $line =~ $harmless || ! $line =~ $pattern ]] || fail "the driver logged: $line"
    done <<<"$log"
}

# eventually COMMAND...
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*"
        pause 0.1
    done
}

is_server() {
    ((LAB_INDEX == server))
}

server_address() {
    local variable=LAB_PEER_IP$family
    ! is_server || variable=LAB_IP$family
    echo "${!variable}"
}

gid_index() {
    local variable=LAB_GID$family
    echo "${!variable}"
}

# Runs a command with each guest as server, over each IP version.
every_way() {
    local server family
    for server in 0 1; do
        for family in 4 6; do
            echo "guest $server serves over IPv$family: $*"
            "$@"
        done
    done
}

nic_up() {
    nic-up
    # shellcheck source=/dev/null
    . /run/nic.env
    barrier
}

unload_driver() {
    local module users
    module=$(realpath "/sys/class/infiniband/$LAB_RDMA_DEVICE/device/driver/module")
    users=("$module"/holders/*)
    rmmod "${users[@]##*/}" "${module##*/}"
}

# The examples of libibverbs, perftest and the programs here all meet on TCP port 18515.
listens_on_tcp() {
    grep -q ':4853 0*:0000 0A' /proc/net/tcp /proc/net/tcp6
}

listens_on_rdma_cm() {
    [[ $(rdma resource show cm_id) == *LISTEN* ]]
}

is_ready_or_gone() {
    "$1" || [[ ! -e /proc/$2 ]]
}

# serve READY COMMAND...
# Runs a server to its end, and meets the client at a barrier once READY succeeds.
serve() {
    timeout 300 "${@:2}" &
    local process=$!
    eventually is_ready_or_gone "$1" $process
    barrier
    wait "$process" || fail "the server '${*:2}' exited with $?"
}

# connect COMMAND...
connect() {
    barrier
    timeout 300 "$@" || fail "the client '$*' exited with $?"
}

# pair COMMAND...
# Runs a program that is a server, unless it is given a server's address.
pair() {
    if is_server; then serve listens_on_tcp "$@"; else connect "$@" "$LAB_PEER_IP4"; fi
}

# pingpong rc|uc|ud|srq ARGUMENT...
pingpong() {
    local output
    output=$(pair "ibv_$1_pingpong" -c -g "$(gid_index)" -n 100 "${@:2}")
    # These programs report wrong data and still exit with 0.
    [[ $output != *invalid* && $output == *" iters in "* ]] || fail "ibv_$1_pingpong said: $output"
}

# perftest PROGRAM ARGUMENT...
perftest() {
    # Without the option, perftest 25.01 asks libmlx5 about an hns device, and gives up.
    [[ $LAB_RDMA_DEVICE != hns* ]] || set -- "$@" --no_ddp
    pair "$@" --gid-index "$(gid_index)" --CPU-freq | grep -E '^ *[0-9]+ '
}

# transfers ARGUMENT...
transfers() {
    local command=("$here/transfers.py" --gid-index "$(gid_index)" "$@")
    # Python takes seconds to start, so both ends start at once and the client waits.
    if is_server; then serve true "${command[@]}"; else connect "${command[@]}" "$LAB_PEER_IP4"; fi
}

# packets KIND ARGUMENT...
packets() {
    local role=send
    ! is_server || role=receive
    "$here/packets.py" $role "$(server_address)" "$@"
}

rping_options=(-V -C 20 -S 20000)

# rping_to SERVER_ADDRESS
rping_to() {
    # It also exits with 0 when the server goes away early, so count its pings.
    local pings
    pings=$(connect rping -c -v -a "$1" "${rping_options[@]}" | grep -c '^ping data')
    expect "the number of pings" "$pings" == 20
}

# rping_at SERVER_ADDRESS
rping_at() {
    if is_server; then
        serve listens_on_rdma_cm rping -s -a "$1" "${rping_options[@]}"
    else
        rping_to "$1"
    fi
}

rping_pair() {
    rping_at "$(server_address)"
}

statistic() {
    ethtool -S "$LAB_NETDEV" | awk -v name="$1:" '$1 == name { print $2; found = 1 } END { exit !found }'
}

hardware_counter() {
    cat "/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1/hw_counters/$1"
}

# A short proof that Ethernet, RC and the connection manager all work.
expect_traffic() {
    ping -q -c 1 -w 30 "$LAB_PEER_IP4" >/dev/null
    rping_pair
}
