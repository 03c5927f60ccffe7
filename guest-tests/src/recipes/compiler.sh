# shellcheck shell=bash
# Makes tree/, which holds the given packages of a suite, and bin/, which holds their compiler and
# binutils. These and the kernel's build tools run on the tree's C library, whatever the host has.
suite=$1
unpack tree "$@"
rm -rf tree/{boot,lib/modules,usr/lib/modules,usr/share/{doc,locale,man}}
if [[ $suite == bookworm ]]; then
    # Its packages predate the move of everything into /usr.
    cp -aln tree/lib tree/usr
fi
for folder in lib lib64; do
    [[ -e tree/$folder ]] || ln -s "usr/$folder" "tree/$folder"
done

# gcc finds its parts from the name that it is started by.
cat >launcher <<'END'
#!/bin/sh
self=$(readlink -f "$0")
libraries=${self%/usr/*}/usr/lib/x86_64-linux-gnu
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" --argv0 "$self" "$self.elf" "$@"
END
chmod +x launcher

shopt -s nullglob
tools=(tree/usr/bin/x86_64-linux-gnu-*)
mapfile -t programs < <(find "${tools[@]}" tree/usr/lib*/{gcc,linux-kbuild-*} \
    -type f -executable ! -name '*.so*')
for program in "${programs[@]}"; do
    cmp --quiet --bytes=4 "$program" <(printf '\177ELF') || continue
    mv "$program" "$program.elf"
    ln launcher "$program"
done

mkdir bin
for tool in "${tools[@]}"; do
    ln -s "../$tool" "bin/${tool##*/}"
    ln -s "../$tool" "bin/${tool##*/x86_64-linux-gnu-}"
done

# Debian's names its other half by an absolute path.
for makefile in tree/usr/src/linux-headers-*-amd64/Makefile; do
    # shellcheck disable=SC2016 # It is for make.
    sed -i 's|/usr/src/|$(realpath $(dir $(firstword $(MAKEFILE_LIST)))..)/|' "$makefile"
done
