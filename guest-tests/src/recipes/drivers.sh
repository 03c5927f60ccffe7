# shellcheck shell=bash
# Makes a kernel as kernel.sh does, with a device's drivers among its modules. The arguments name
# the device, and the entries that it is made from.
device=$1 kernel=../$2 compiler=$(realpath "../$3") sources=../$4

cp --archive --link "$kernel"/{vmlinuz,lib} .
release=$(basename lib/modules/*)
cp --recursive "$sources" build

# Debugging information and fakeroot would only slow the compiler down.
LD_PRELOAD='' PATH=$compiler/bin:$PATH make --jobs="$(nproc)" --no-print-directory \
    --directory="$compiler/tree/usr/src/linux-headers-$release" M="$PWD/build" \
    DEVICES="$device" KCFLAGS=-g0 CONFIG_DEBUG_INFO_BTF_MODULES=
find build -name '*.ko' -exec install -D --mode=644 --target-directory="lib/modules/$release/updates" {} +

unpack tree trixie kmod
run_from tree usr/sbin/depmod --basedir . "$release"
rm -r build tree
