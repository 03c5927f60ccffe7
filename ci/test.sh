#!/bin/bash
# Runs parts of the tests. The first argument is the lab's binary, and the rest name the parts:
#   plugins                  the plugins' own tests
#   quick                    the host and guest tests that are not marked as long
#   old, stable, new         the long guest suites on that kernel
#   physical                 the same on a physical function
#   infiniband               InfiniBand's, on both of its kernels
#   debug                    those of the debug kernel, which they build first
#   selftests                the kernel's tests for network drivers
#   rest                     every other long test
set -euo pipefail

stable_headers=$("$1" headers --kernel stable)
new_headers=$("$1" headers --kernel new)
export WASMNIC_KERNEL_HEADERS=$stable_headers:$new_headers

lab=$1
variants=(old stable new physical debug)
infiniband=infiniband_suites::

test_workspace() {
    cargo test --release --locked --workspace --no-fail-fast -- "$@"
}

# The layouts of efa and hns are in their drivers' sources, and not among a kernel's headers.
test_against_sources() {
    local stable new
    stable=$("$lab" driver-sources --kernel stable) && new=$("$lab" driver-sources --kernel new) &&
        WASMNIC_DRIVER_SOURCES=$stable:$new \
            cargo test --locked --workspace --manifest-path plugins/Cargo.toml -- --ignored
}

test_part() {
    case $1 in
    plugins) cargo test --locked --workspace --manifest-path plugins/Cargo.toml ;;
    quick) test_workspace ;;
    old | stable | new | physical) test_workspace --ignored "::$1" --skip=$infiniband ;;
    infiniband) test_workspace --ignored $infiniband ;;
    debug)
        ci/install-packages.sh bc bison flex libelf-dev lcov && test_workspace --ignored ::debug
        ;;
    selftests) test_workspace --ignored the_kernels_selftests ;;
    rest)
        test_against_sources &&
            test_workspace --ignored "${variants[@]/#/--skip=::}" --skip=the_kernels_selftests
        ;;
    *)
        echo "There is no part '$1'. The parts are: quick ${variants[*]} infiniband selftests rest" >&2
        return 2
        ;;
    esac
}

failed=()
for part in "${@:2}"; do
    test_part "$part" || failed+=("$part")
done
if ((${#failed[@]})); then
    echo "These parts failed: ${failed[*]}" >&2
    exit 1
fi
