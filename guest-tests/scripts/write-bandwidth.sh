#!/bin/bash
# Two guests: prints the bandwidth of 64 KiB RDMA writes in Gb/s, three times.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

for _ in 1 2 3; do
    row=$(perftest ib_write_bw -s 65536 --report_gbits --duration 6)
    is_server || awk '{ print "Gb/s", $4 }' <<<"$row"
done
