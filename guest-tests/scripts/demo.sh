#!/bin/bash
# What `make demo` shows.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

show() {
    is_server || printf '\n== %s\n' "$1"
}

show "The card, as the stock driver sees it"
is_server || {
    lspci -k -s "$LAB_PCI"
    ibv_devinfo
}

show "Ethernet"
is_server || ping -c 2 -i 0.2 "$LAB_PEER_IP4"

show "A connection through rdma_cm, with checked reads and writes"
rping_pair >/dev/null
is_server || echo "All data arrived intact."

show "RDMA writes"
bandwidth=$(pair ib_write_bw --gid-index "$LAB_GID4" --CPU-freq --report_gbits --duration 4)
is_server || tail -n 3 <<<"$bandwidth"
