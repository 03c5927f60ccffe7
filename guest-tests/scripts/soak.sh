#!/bin/bash
# Two guests: rounds of checked traffic on a bad wire, each after an upset, until /share/stop exists.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

# A file, since it must outlive a reboot.
progress=/share/round$LAB_INDEX

spoil_the_wire() {
    local effect
    for effect in drop repeat reorder corrupt mark 'delay delay_us=3000'; do
        # shellcheck disable=SC2086 # The effect may bring a key.
        wasmnic ctl add-fault traffic=roce probability=0.003 seed=$RANDOM effect=$effect >/dev/null
    done
    wasmnic ctl add-fault cm=dreq every=10 effect=drop >/dev/null
    wasmnic ctl add-fault opcode=rc-write-middle every=1500 effect=link-down down_ms=50 >/dev/null
}

# rping's client does not stay to resend a lost DREQ, and its server would wait for that for ever.
rping_until_the_client_ends() {
    if is_server; then
        rping -s -a "$(server_address)" "${rping_options[@]}" &
        eventually listens_on_rdma_cm
        barrier
        barrier
        kill $! 2>/dev/null || :
        wait $! || expect "the status of rping's server" $? == 143
    else
        rping_to "$(server_address)"
        barrier
    fi
}

# efa has neither RC nor the connection manager.
checked_traffic() {
    if [[ $LAB_RDMA_DEVICE == efa* ]]; then
        pair "$here/reliable_datagrams.py"
    else
        transfers --cases rc-send,rc-late-receive,rc-write,rc-read,rc-atomic
        rping_until_the_client_ends
    fi
}

# upset ROUND
# The guests take turns, and the seed makes them agree on the kind.
upset() {
    RANDOM=$1
    local kind=$((RANDOM % 8))
    (($1 % 2 == LAB_INDEX)) || return 0
    case $kind in
    0)
        echo "upset: reboot"
        reboot
        ;;
    1)
        echo "upset: hard reboot"
        reboot --hard
        ;;
    2 | 3)
        echo "upset: driver reload"
        unload_driver
        ;;
    4 | 5)
        echo "upset: link flap"
        wasmnic ctl link "nic$LAB_INDEX" down
        sleep 1
        wasmnic ctl link "nic$LAB_INDEX" up
        ;;
    esac
}

if ((LAB_BOOT == 0)); then
    RANDOM=1
    is_server || spoil_the_wire
    echo 0 >"$progress"
fi
while :; do
    round=$(<"$progress")
    nic_up
    server=$((round % 2)) family=$((round % 4 < 2 ? 4 : 6))
    checked_traffic
    expect_clean_kernel_log

    # One guest decides, or the two could see the file at different rounds.
    if ((LAB_INDEX == 0)); then
        echo "round $round passed"
        [[ ! -e /share/stop ]] || : >/share/last
    fi
    barrier
    [[ ! -e /share/last ]] || break
    echo $((round + 1)) >"$progress"
    upset "$round"
done
((LAB_INDEX)) || wasmnic ctl faults
echo "ok soak"
