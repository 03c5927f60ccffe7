#!/bin/bash
# Two guests: the kernel's own RDMA users write 256 MiB to guest 0 and read it back.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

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

find_nvme_disk() {
    local disks=(/dev/nvme*n1)
    ((${#disks[@]})) && disk=${disks[0]}
}

check_nvme() {
    local name=nqn.2026-01.test.wasmnic:disk disk=/dev/shm/disk
    if is_server; then
        local config=/sys/kernel/config/nvmet
        local subsystem=$config/subsystems/$name port=$config/ports/1
        modprobe nvmet-rdma
        mount -t configfs config /sys/kernel/config
        truncate --size ${mebibytes}M $disk
        mkdir -p $subsystem/namespaces/1 $port
        echo 1 >$subsystem/attr_allow_any_host
        echo $disk >$subsystem/namespaces/1/device_path
        echo 1 >$subsystem/namespaces/1/buffered_io
        echo 1 >$subsystem/namespaces/1/enable
        echo rdma >$port/addr_trtype
        echo ipv4 >$port/addr_adrfam
        echo "$LAB_IP4" >$port/addr_traddr
        echo 4420 >$port/addr_trsvcid
        ln -s $subsystem $port/subsystems
        barrier
        barrier
        pattern | cmp - $disk
        eventually has_no_connection
        rm $port/subsystems/$name $disk
        rmdir $port $subsystem/namespaces/1 $subsystem
    else
        modprobe nvme-rdma
        barrier
        nvme connect --transport rdma --traddr "$LAB_PEER_IP4" --trsvcid 4420 --nqn $name
        eventually find_nvme_disk
        write_and_read_back "$disk"
        nvme disconnect --nqn $name
        barrier
        eventually has_no_connection
    fi
    if dmesg | grep -E 'nvme.*(error|timeout|failed)'; then
        fail "NVMe had to recover"
    fi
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

run_checks "$@"
