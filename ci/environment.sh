# shellcheck shell=sh
# Sourced before each step: where set-up keeps the tools that it installs.

WASMNIC_TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/wasmnic
export WASMNIC_TOOLS

if [ -z "${PLUGIN_RUSTC:-}" ] && [ -x "$WASMNIC_TOOLS/plugin-rust/bin/rustc" ]; then
    export PLUGIN_RUSTC="$WASMNIC_TOOLS/plugin-rust/bin/rustc"
fi
