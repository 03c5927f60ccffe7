# shellcheck shell=bash
# Comes before every recipe. A recipe runs under fakeroot in an empty folder, which becomes the cache entry.
set -euo pipefail

mirror=$1
shift

# unpack FOLDER SUITE PACKAGE...
# No maintainer script runs, so this needs neither root nor namespaces. As in apt, NAME/SUITE comes from that suite.
unpack() {
    local folder=$1 suite=$2 package other sources=()
    shift 2
    local -A suites=([trixie]='' [$suite]='')
    for package; do
        [[ $package != */* ]] || suites[${package#*/}]=''
    done
    for other in "${!suites[@]}"; do
        sources+=("deb $mirror $other main")
    done
    mmdebstrap --mode=chrootless --variant=extract \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
        --aptopt="APT::Default-Release \"$suite\"" "${@/#/--include=}" \
        trixie "$folder" "${sources[@]}" 2> >(grep -v 'might damage the host' >&2)
}

# run_from FOLDER PROGRAM ARGUMENT...
# Runs an unpacked program on its own C library. fakeroot's preload is built for the host's.
run_from() {
    local libraries=$1/usr/lib/x86_64-linux-gnu program=$1/$2
    shift 2
    LD_PRELOAD='' "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$program" "$@"
}

# unpack_linux SUITE RELEASE FOLDER [PART...]
unpack_linux() {
    local package parts=("${@:4}")
    package=linux-source-$(cut --delimiter=. --fields=1,2 <<<"$2")
    unpack linux-package "$1" "$package"
    echo "Unpacking $package"
    mkdir -p "$3"
    unxz --threads=0 --stdout "linux-package/usr/src/$package.tar.xz" |
        LD_PRELOAD='' tar --extract --no-same-owner --strip-components=1 --directory="$3" "${parts[@]/#/$package/}"
    rm -r linux-package
}
