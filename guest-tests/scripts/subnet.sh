# shellcheck shell=bash
# What the InfiniBand suites share. It comes after suite.sh.

port=/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1
manager_log=/var/log/opensm.log

is_in() {
    [[ $(<"$port/state") == *"$1" ]]
}

# Nodes have the names that the config gives them.
lid_of() {
    ibnetdiscover --ports | awk -v name="'$1'" '$(NF - 3) == name && !found++ { print $2 }'
}

expect_content_manager() {
    eventually grep -q 'SUBNET UP' $manager_log
    ! grep ' ERR ' $manager_log || fail "opensm has logged errors"
}

stop_manager() {
    local process
    process=$(</run/opensm.pid)
    kill "$process"
    eventually has_ended "$process"
}

has_ended() {
    [[ ! -e /proc/$1/fd/0 ]]
}

# start_manager OPTION...
start_manager() {
    rm -f $manager_log
    opensm --daemon -d2 --pidfile /run/opensm.pid "$@" >/dev/null
}

# restart_manager OPTION...
restart_manager() {
    barrier
    if ((LAB_INDEX == 0)); then
        stop_manager
        start_manager "$@"
        eventually grep -qs 'SUBNET UP' $manager_log
    fi
    barrier
}
