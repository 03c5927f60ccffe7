#!/bin/bash
# fuzz.sh TARGET_FOLDER SECONDS [TARGET...]
# Runs each fuzz target under libFuzzer. Its corpus and any failing input stay in TARGET_FOLDER/fuzz.
set -euo pipefail

work=$(realpath -m "$1/fuzz")
seconds=$2
targets=("${@:3}")
((${#targets[@]})) || targets=(commands work frames offloads steering management journal virtio control efa hns)
mkdir -p "$work"

clang --target=wasm32 -O2 -c ci/edges.c -o "$work/edges.o"
RUSTC=${PLUGIN_RUSTC:-rustc} cargo build --quiet --release --locked --manifest-path plugins/Cargo.toml \
    --target wasm32-unknown-unknown --target-dir "$work/plugins" --config "build.rustflags = [
        '-Cpasses=sancov-module', '-Cllvm-args=-sanitizer-coverage-level=3',
        '-Cllvm-args=-sanitizer-coverage-trace-pc-guard', '-Clink-arg=$work/edges.o']"
# A wrapper touches only our own crates, so wasmtime is not built again.
RUSTC_WORKSPACE_WRAPPER=$PWD/ci/fuzz-rustc.sh \
    cargo build --quiet --release --locked --workspace --bin fuzz --features wasmnic-host-tests/libfuzzer

cp "$1/release/fuzz" "$work/fuzz"
export FUZZ_PLUGINS=$work/plugins/wasm32-unknown-unknown/release
for target in "${targets[@]}"; do
    mkdir -p "$work/$target"
    echo "Fuzzing $target; the log is $work/$target.log"
    FUZZ_TARGET=$target "$work/fuzz" "$work/$target" -artifact_prefix="$work/$target-" \
        -max_total_time="$seconds" -max_len=1024 -len_control=20 -timeout=20 2>"$work/$target.log" ||
        { tail -n 40 "$work/$target.log" && exit 1; }
    grep DONE "$work/$target.log"
done
