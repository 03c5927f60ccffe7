#!/bin/bash
# Two guests: the code paths that only software for ConnectX cards takes.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

ucx_listens() {
    grep -q ':3419 0*:0000 0A' /proc/net/tcp /proc/net/tcp6
}

# ucx TRANSPORTS
ucx() {
    export UCX_TLS=$1 UCX_NET_DEVICES=$LAB_RDMA_DEVICE:1 UCX_IB_GID_INDEX=$LAB_GID4
    # Unless its input is a terminal, it expects to run under MPI.
    local output perftest=(sh -c 'exec ucx_perftest "$@" </dev/hvc0' sh)
    printf '%s\n' 'tag -t tag_bw' 'put -t ucp_put_bw' 'get -t ucp_get' >/tmp/tests
    if is_server; then
        serve ucx_listens "${perftest[@]}" -b /tmp/tests | sed -n "/ERROR\|WARN/p"
    else
        output=$(connect "${perftest[@]}" "$LAB_PEER_IP4" -b /tmp/tests -s 20000 -n 200 -w 10 -f 2>&1) ||
            fail "$output"
        [[ $output != *ERROR* ]] || fail "$output"
        expect "the number of results" "$(grep -cE '^ *(tag|put|get) +200 ' <<<"$output")" == 3
    fi
}

# The connected transports need a datagram one to find each other.
check_ucx_rc_verbs() {
    ucx rc_verbs,ud_verbs:aux
}

check_ucx_rc_mlx5() {
    ucx rc_mlx5,ud_mlx5:aux
}

check_ucx_ud_mlx5() {
    ucx ud_mlx5
}

check_ucx_dc_mlx5() {
    ucx dc_mlx5
}

# Its atomics go through an indirect key over memory that is paged in on demand.
check_ucx_atomics() {
    export UCX_NET_DEVICES=$LAB_RDMA_DEVICE:1
    local test=(-l -t fadd -d "$UCX_NET_DEVICES" -x rc_mlx5 -B -s 8 -n 20 -w 0 -f)
    expect_output ' 20 ' timeout 60 ucx_perftest "${test[@]}" </dev/hvc0
}

check_on_demand_paging() {
    is_server || wasmnic ctl start-trace paging.txt
    transfers --on-demand --cases rc-send,rc-write,rc-read,rc-atomic
    is_server || wasmnic ctl stop-trace
}

check_identity() {
    expect_output 'fw.version 22.40.1000' devlink dev info "pci/$LAB_PCI"
    expect_output 'ConnectX-6 Dx|15b3:101d' lspci -nn -s "$LAB_PCI"
}

# The first NIC of configs/connectx-6-dx.toml has BlueFlame, and the second does not.
check_thread_domains() {
    local status=0
    python3 -c '
import ctypes
verbs = ctypes.CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
verbs.ibv_open_device.restype = ctypes.c_void_p
context = verbs.ibv_open_device(ctypes.c_void_p(verbs.ibv_get_device_list(None)[0]))
mlx5 = ctypes.CDLL("libmlx5.so.1")
mlx5.mlx5dv_devx_alloc_uar.restype = ctypes.c_void_p
exit(not mlx5.mlx5dv_devx_alloc_uar(ctypes.c_void_p(context), 0))' || status=$?
    expect "the status of allocating a BlueFlame page" "$status" == "$LAB_INDEX"
    perftest ib_send_lat -n 100
}

run_checks "$@"
