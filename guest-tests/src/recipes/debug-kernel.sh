# shellcheck shell=bash
# Builds vmlinuz and lib/modules/RELEASE from Debian's source. tree/ keeps what modules, coverage and
# line numbers need. The arguments are a release, the entry of a compiler, and the text of a config.
compiler=$(realpath "../$2")
echo "$3" >wanted

for tool in make gcc bc bison flex; do
    hash $tool || { echo "To build a kernel, install: make gcc bc bison flex libelf-dev" >&2 && exit 1; }
done

# The build's own tools run on the host, so they need the host's compiler.
printf '#!/bin/bash\nPATH=%q exec gcc "$@"\n' "$PATH" >host-cc
chmod +x host-cc

drivers=(drivers/infiniband/hw drivers/net/ethernet)
build() {
    LD_PRELOAD='' MAKEFLAGS='' PATH=$compiler/bin:$PATH make --directory=tree --jobs="$(nproc)" \
        HOSTCC="$PWD/host-cc" KCFLAGS=-g1 GCOV_PROFILE="\$(if \$(filter ${drivers[*]/%//%},\$(obj)),y)" "$@"
}

unpack_linux trixie "$1" tree
build --silent KCONFIG_ALLCONFIG=../wanted alldefconfig
if grep ^CONFIG_ wanted | grep --invert-match --line-regexp --fixed-strings --file=tree/.config >&2; then
    echo "This kernel does not have the options above" >&2
    exit 1
fi
build bzImage modules | {
    files=0
    while read -r step _; do
        [[ $step != CC ]] || ((++files % 100)) || echo "Compiled $files of about 2400 files"
    done
}
build --silent INSTALL_MOD_PATH="$PWD" INSTALL_MOD_STRIP=1 DEPMOD=true modules_install
release=$(basename lib/modules/*)
rm "lib/modules/$release/build"
cp tree/.config "lib/modules/$release/config"
mv tree/arch/x86/boot/bzImage vmlinuz

unpack tools trixie kmod
run_from tools usr/sbin/depmod --basedir . "$release"

mkdir kept
(
    cd tree || exit
    find . \( -name '*.o' -o -name '.*.cmd' \) ! -path './scripts/*' -delete
    mapfile -t modules < <(find . -name '*.ko')
    cp --archive --link --parents --target-directory=../kept \
        Makefile .config Module.symvers modules.order vmlinux arch/x86 include scripts tools/objtool \
        drivers/infiniband drivers/net/ethernet/{hisilicon/hns3,mellanox/mlx5}
    cp --force --link --parents --target-directory=../kept "${modules[@]}"
)
rm -r tree tools host-cc wanted
mv kept tree
ln -s tree headers
