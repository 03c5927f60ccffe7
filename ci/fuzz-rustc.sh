#!/bin/bash
# Wraps rustc for fuzz.sh: the engine gets coverage counters and overflow checks, and the fuzz
# program gets libFuzzer.
set -euo pipefail

case ${CARGO_CRATE_NAME:-} in
wasmnic | wasmnic_spec)
    exec "$@" -Coverflow-checks -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-{inline-8bit-counters,pc-table}
    ;;
fuzz)
    libfuzzer=$(find "$(clang -print-resource-dir)/lib" -name "libclang_rt.fuzzer-$(uname -m).a")
    exec "$@" -Clink-arg={"$libfuzzer",-lstdc++,-lc}
    ;;
esac
exec "$@"
