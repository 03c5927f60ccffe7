#!/bin/bash
# Two guests: the kernel's own RDMA users write 256 MiB to guest 0 and read it back.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"
# shellcheck source=guest-tests/src/guest/disks
. /lab/disks

mebibytes=256

# Each mebibyte is another window on the same noise, so a block in the wrong place shows.
pattern() {
    python3 -c '
import random, sys
noise = random.Random(1).randbytes(4 << 20)
for index in range(int(sys.argv[1])):
    sys.stdout.buffer.write(noise[index * 4099 :][: 1 << 20])' $mebibytes
}

write_and_read_back() {
    pattern | dd of="$1" bs=1M iflag=fullblock oflag=direct status=none
    dd if="$1" bs=1M iflag=direct status=none | cmp - <(pattern)
}

has_no_connection() {
    [[ $(rdma resource show qp) != *"type RC"* ]]
}

# use_disk nvme|srp|iser
use_disk() {
    local disk=/dev/shm/$1
    if is_server; then
        truncate --size ${mebibytes}M "$disk"
        "export_$1" "$disk"
        barrier
        barrier
        pattern | cmp - "$disk"
        truncate --size 0 "$disk"
    else
        barrier
        "attach_$1" "$LAB_PEER_IP4"
        eventually find_disk
        write_and_read_back "$disk"
        "detach_$1"
        barrier
    fi
    eventually has_no_connection
}

check_nvme() {
    use_disk nvme
    if dmesg | grep -E 'nvme.*(error|timeout|failed)'; then
        fail "NVMe had to recover"
    fi
}

check_srp() {
    use_disk srp
}

check_iser() {
    use_disk iser
}

check_nfs() {
    modprobe rpcrdma
    if is_server; then
        mount -t tmpfs export /mnt
        mount -t nfsd nfsd /proc/fs/nfsd
        touch /var/lib/nfs/etab
        exportfs -i -o rw,fsid=0,insecure,no_root_squash "$LAB_PEER_IP4:/mnt"
        rpc.mountd --no-nfs-version 3
        rpc.nfsd --no-nfs-version 3 --rdma=20049 --grace-time 10 2
        barrier
        barrier
        pattern | cmp - /mnt/file
        eventually has_no_connection
        rpc.nfsd 0
    else
        barrier
        mount -t nfs -o vers=4.2,proto=rdma,port=20049 "$LAB_PEER_IP4:/" /mnt
        write_and_read_back /mnt/file
        # The fields are the port, the number of binds, and the number of connections.
        expect_output 'xprt:\s+rdma [0-9]+ [0-9]+ 1 ' cat /proc/self/mountstats
        umount /mnt
        barrier
        eventually has_no_connection
    fi
}

# echo_over_rdma smc|rds MODULE
# Both can fall back to TCP. They keep their connections, so they come last.
echo_over_rdma() {
    local counter=/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1/counters/port_rcv_data before
    if ! modinfo "$2" &>/dev/null; then
        skipped="the kernel lacks $2"
        return
    fi
    modprobe "$2"
    before=$(<"$counter")
    echo-test "$1" 1000
    expect "the RDMA bytes received" $((4 * ($(<"$counter") - before))) '>' 25000000
}

check_smc() {
    echo_over_rdma smc smc
}

check_rds() {
    echo_over_rdma rds rds_rdma
}

run_checks "$@"
