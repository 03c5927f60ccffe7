#!/bin/bash
# Runs the plugins' tests, then the host and guest tests. The first argument is the lab's
# binary, and the rest are for the test programs.
set -euo pipefail

stable_headers=$("$1" headers --kernel stable)
new_headers=$("$1" headers --kernel new)
export WASMNIC_KERNEL_HEADERS=$stable_headers:$new_headers

cargo test --locked --workspace --manifest-path plugins/Cargo.toml
cargo test --release --locked --workspace --no-fail-fast -- "${@:2}"
