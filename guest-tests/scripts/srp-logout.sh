#!/bin/bash
# Shows a bug of the stock ib_srp, with `--append page_poison=1`: guest 1 logs out while its last
# request lacks an acknowledgement, and panics.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"
# shellcheck source=guest-tests/src/guest/disks
. /lab/disks

disk=/dev/shm/disk
if is_server; then
    truncate --size 1M $disk
    export_srp $disk
    barrier
else
    barrier
    attach_srp "$LAB_PEER_IP4"
    eventually find_disk
    wasmnic ctl add-fault effect=drop opcode=rc-acknowledge port=nic0
    dd if="$disk" of=/dev/null bs=4K count=1 iflag=direct
    detach_srp
    sleep 5
fi
barrier
