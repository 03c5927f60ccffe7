#!/bin/bash
# Brings up an mlx5 NIC that the lab did not attach, and sends RDMA traffic through its loopback.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

LAB_PCI=$(lspci -D -d 15b3: | cut -d ' ' -f 1)
nic_up
ibv_rc_pingpong -c -g "$LAB_GID4" &
eventually ibv_rc_pingpong -c -g "$LAB_GID4" "$LAB_IP4"
wait $!
expect_clean_kernel_log
echo "ok extra NIC"
