#!/bin/bash
# Makes sure of a rustc that can build the plugins.
set -euo pipefail

target=wasm32-unknown-unknown
conda_rust=1.96.0

[[ ! -d $("${PLUGIN_RUSTC:-rustc}" --print target-libdir --target $target) ]] || exit 0
if [[ ${PLUGIN_RUSTC:-} ]]; then
    echo "PLUGIN_RUSTC ($PLUGIN_RUSTC) lacks the target $target." >&2
    exit 1
fi
! rustup target add $target || exit 0

if ! command -v micromamba >/dev/null; then
    echo "rustup could not add $target. Install micromamba to get it from conda-forge," >&2
    echo "or set PLUGIN_RUSTC to a rustc that has it." >&2
    exit 1
fi
echo "rustup could not add $target; taking a compiler for the plugins from conda-forge." >&2
micromamba create --yes --quiet --prefix "$WASMNIC_TOOLS/plugin-rust" --channel conda-forge \
    "rust=$conda_rust" "rust-std-$target=$conda_rust"
