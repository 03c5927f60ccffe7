# shellcheck shell=bash
# Makes root.ext4, the guests' file system, and busybox for their initramfs.
unpack tree trixie '?essential' \
    busybox-static kmod mount mawk procps less strace jq \
    iproute2 iputils-ping ethtool pciutils tcpdump iperf3 \
    rdma-core ibverbs-utils ibverbs-providers rdmacm-utils perftest ucx-utils opensm infiniband-diags \
    python3-pyverbs python3-scapy nvme-cli nfs-kernel-server nfs-common open-iscsi udev "$@"

# What the maintainer scripts would have done, as far as these tools need it.
cp tree/usr/share/base-passwd/passwd.master tree/etc/passwd
cp tree/usr/share/base-passwd/group.master tree/etc/group
cp tree/usr/share/libc-bin/nsswitch.conf tree/etc
echo 'tcpdump:*:100:65534::/nonexistent:/usr/sbin/nologin' >>tree/etc/passwd
printf '127.0.0.1 localhost\n::1 localhost\n' >tree/etc/hosts
ln -sf mawk tree/usr/bin/awk
ln -sf busybox tree/usr/bin/vi
rm -rf tree/var/run
ln -s /run tree/var/run
ln -sf /proc/mounts tree/etc/mtab
mkdir -p tree/{lab,mnt,share,usr/lib/modules,var/cache/opensm}

# UCX would load ROCm, and with it LLVM, at every start.
rm -f tree/usr/lib/x86_64-linux-gnu/{ucx/*rocm*,lib{LLVM,amd_comgr,amdhip64,hsa-runtime64,z3}*}
rm -r tree/usr/share/{locale,man}

# Compiling scapy and rdma-core's tests would take a guest minutes.
tests=tree/usr/share/doc/rdma-core/tests
gunzip "$tests"/*.gz
PYTHONHOME=tree/usr run_from tree usr/bin/python3 -s -m compileall -q -f -s tree -p / \
    --invalidation-mode unchecked-hash tree/usr/lib/python3* "$tests"

cp tree/usr/bin/busybox busybox
mkfs.ext4 -q -O ^has_journal -d tree root.ext4 2G
rm -r tree
