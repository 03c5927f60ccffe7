#!/bin/bash
# Wraps rustc for the project's own crates, and makes a `cargo build` of them a `cargo clippy`.
# That command would check wasmtime and the rest again, and this takes them as they are built.
set -euo pipefail

# Build scripts must run, and so must cargo's questions to the compiler.
[[ ${CARGO_CRATE_NAME:-build_script_build} != build_script_build ]] || exec clippy-driver "$@" -Dwarnings

arguments=()
for argument in "${@/#--emit=*/--emit=dep-info,metadata}"; do
    # Our own crates have only their metadata now, and one that is also a C library has none.
    metadata=${argument%.rlib}.rmeta
    if [[ -e ${metadata#*=} ]]; then arguments+=("$metadata"); else arguments+=("$argument"); fi
done
exec clippy-driver "${arguments[@]}" -Dwarnings
