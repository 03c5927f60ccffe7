#!/bin/bash
# Installs what lint.sh calls.
set -euo pipefail

ci/install-packages.sh git shellcheck python3-venv
cargo fmt --version >/dev/null || rustup component add rustfmt
cargo clippy --version >/dev/null || rustup component add clippy

[[ -x $WASMNIC_TOOLS/linters/bin/pip ]] || python3 -m venv "$WASMNIC_TOOLS/linters"
"$WASMNIC_TOOLS/linters/bin/pip" install --quiet --disable-pip-version-check -r ci/linters.txt
