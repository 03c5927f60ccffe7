#!/bin/bash
# Wraps rustc for fuzz.sh: the engine and the plugins get counters in their blocks of code, the engine
# gets overflow checks, and the fuzz program gets libFuzzer.
set -euo pipefail

counters=(-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters})

case ${CARGO_CRATE_NAME:-none}:$* in
none:*) exec "$@" ;;
*--target\ wasm32*)
    object=$FUZZ_FOLDER/plugins/$CARGO_CRATE_NAME.o
    clang --target=wasm32 -O2 -DPLUGIN="\"$CARGO_CRATE_NAME\"" -c "$(dirname "$0")/edges.c" -o "$object"
    # Each block keeps its own, so that they say which lines ran.
    exec "$@" "${counters[@]}" -Cllvm-args=-sanitizer-coverage-prune-blocks=0 -Clink-arg="$object"
    ;;
wasmnic:* | wasmnic_spec:*) exec "$@" "${counters[@]}" -Coverflow-checks ;;
fuzz:*)
    libfuzzer=$(find "$(clang -print-resource-dir)/lib" -name "libclang_rt.fuzzer_no_main-$(uname -m).a")
    exec "$@" -Clink-arg={"$libfuzzer",-lstdc++,-lc,"-Wl,--wrap=__sanitizer_cov_8bit_counters_init"}
    ;;
esac
exec "$@"
