# shellcheck shell=bash
# Makes vmlinuz, lib/modules/RELEASE and headers/ from the kernel of the given suite.
suite=$1

unpack tree "$suite" linux-image-amd64 kmod
if [[ $suite == bookworm ]]; then
    # Its packages predate the move of everything into /usr.
    cp -al tree/{bin,lib} tree/usr
    ln -sf ../bin/kmod tree/usr/sbin/depmod
fi
release=$(basename tree/usr/lib/modules/*)
modules=lib/modules/$release
mkdir -p lib
mv tree/usr/lib/modules lib
mv "$(find tree "$modules" -type f \( -name vmlinuz -o -name "vmlinuz-$release" \) -print -quit)" vmlinuz
[[ -f $modules/config ]] || mv "tree/boot/config-$release" "$modules/config"

# An emulated CPU would spend seconds of every boot on unpacking modules. The ones removed are for
# hardware that no guest has, and are most of the bytes.
rm -rf "$modules"/kernel/{sound,drivers/{gpu,iio,media,net/wireless,staging}}
find "$modules" -name '*.ko.xz' -print0 | xargs -0 -r -n 200 -P "$(nproc)" unxz
run_from tree usr/sbin/depmod --basedir . "$release"

package=linux-headers-${release%-amd64}-common
unpack header-tree "$suite" "$package"
mv "header-tree/usr/src/$package" headers
rm -r tree header-tree
