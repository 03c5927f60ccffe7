# shellcheck shell=bash
# Makes lib/modules/RELEASE, with a kernel's modules and the drivers of some devices. The arguments
# name the entries that it is made from, and then the devices.
kernel=../$1 compiler=$(realpath "../$2") sources=../$3 devices=${*:4}

cp --archive --link "$kernel/lib" .
release=$(basename lib/modules/*)
cp --recursive "$sources" build

# Debugging information and fakeroot would only slow the compiler down.
LD_PRELOAD='' MAKEFLAGS='' PATH=$compiler/bin:$PATH make --jobs="$(nproc)" --silent \
    --directory="$compiler/tree/usr/src/linux-headers-$release" M="$PWD/build" \
    DEVICES="$devices" KCFLAGS=-g0 CONFIG_DEBUG_INFO_BTF_MODULES=
find build -name '*.ko' -exec install -D --mode=644 --target-directory="lib/modules/$release/updates" {} +

unpack tree trixie kmod
run_from tree usr/sbin/depmod --basedir . "$release"
rm -r build tree
