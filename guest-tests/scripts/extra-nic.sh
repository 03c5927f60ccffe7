#!/bin/bash
# Brings up an mlx5 NIC that the lab did not attach, and sends RDMA traffic through its loopback.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

LAB_PCI=$(lspci -D -d 15b3: | cut -d ' ' -f 1)
export LAB_PCI
nic_up
ibv_rc_pingpong -c -g "$LAB_GID4" &
eventually ibv_rc_pingpong -c -g "$LAB_GID4" "$LAB_IP4"
wait $!
# These writes are still flowing when the lab kills QEMU.
load=(ib_write_bw --gid-index "$LAB_GID4" --CPU-freq --duration 60)
writes=$(hardware_counter rx_write_requests)
writes_flow() {
    (($(hardware_counter rx_write_requests) > writes))
}
"${load[@]}" &>/dev/null &
eventually listens_on_tcp
"${load[@]}" "$LAB_IP4" &>/dev/null &
eventually writes_flow
expect_clean_kernel_log
echo "ok extra NIC"
