#!/bin/bash
# fuzz.sh TARGET_FOLDER SECONDS [TARGET...]
# Runs each fuzz target under libFuzzer, one on each core, and then says what lines they reached.
# Their corpora, logs and failing inputs stay in TARGET_FOLDER/fuzz.
set -euo pipefail

FUZZ_FOLDER=$(realpath -m "$1/fuzz")
export FUZZ_FOLDER FUZZ_SECONDS=$2
rm -rf "$FUZZ_FOLDER/reached"
mkdir -p "$FUZZ_FOLDER"/{plugins,reached}

# A wrapper touches only our own crates, so wasmtime is not built again.
export RUSTC_WORKSPACE_WRAPPER=$PWD/ci/fuzz-rustc.sh
RUSTC=${PLUGIN_RUSTC:-rustc} cargo build --quiet --release --locked --manifest-path plugins/Cargo.toml \
    --target wasm32-unknown-unknown --target-dir "$FUZZ_FOLDER/plugins" \
    --config=profile.release.{lto=\"off\",strip=false,debug=\"line-tables-only\"}
cargo build --quiet --release --locked --workspace --bin fuzz --features wasmnic-host-tests/libfuzzer

export fuzz=$FUZZ_FOLDER/fuzz
cp --remove-destination "$1/release/fuzz" "$fuzz"

# The fuzzer and its worker take turns, which is quickest on one core.
fuzz_one() {
    local name=$FUZZ_FOLDER/$1
    mkdir -p "$name"
    GLIBC_TUNABLES=glibc.pthread.rseq=0 taskset --cpu-list "$CORE" "$fuzz" "$1" "$name" \
        -artifact_prefix="$name-" -max_total_time="$FUZZ_SECONDS" -max_len=1024 -len_control=50 \
        -entropic=0 -reload=0 -rss_limit_mb=0 -timeout=0 2>"$name.log" ||
        { echo "$1 failed: $(tail -n 30 "$name.log")" && return 1; }
    echo "$1: $(grep '^Done' "$name.log")"
}
export -f fuzz_one

targets=("${@:3}")
((${#targets[@]})) || mapfile -t targets < <("$fuzz")
printf '%s\n' "${targets[@]}" |
    xargs --max-procs "$(nproc)" --process-slot-var CORE --max-args 1 bash -c 'fuzz_one "$@"' fuzz
ci/fuzz_lines.py "$FUZZ_FOLDER"
