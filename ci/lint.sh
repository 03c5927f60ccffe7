#!/bin/bash
# Format and lint checks for every language in the repository, the quick ones first.
set -euo pipefail

files() {
    git ls-files --cached --others --exclude-standard "$@"
}
mapfile -t shell_scripts < <(files '*.sh' .ci/run guest-tests/src/guest ':!*.py' ':!*.json')
mapfile -t rust_files < <(files '*.rs')
mapfile -t python_programs < <(files '*.py')
PATH=$WASMNIC_TOOLS/linters/bin:$PATH

set -x
cargo fmt --all --check
cargo fmt --all --check --manifest-path plugins/Cargo.toml
ci/imports.py "${rust_files[@]}"
shellcheck --external-sources "${shell_scripts[@]}"
ruff format --no-cache --config ci/ruff.toml --check "${python_programs[@]}"
ruff check --no-cache --config ci/ruff.toml "${python_programs[@]}"
mypy --config-file ci/mypy.ini "${python_programs[@]}"
cargo clippy --locked --workspace --all-targets --manifest-path plugins/Cargo.toml -- -D warnings
RUSTC_WORKSPACE_WRAPPER=$PWD/ci/clippy-rustc.sh \
    cargo build --release --locked --workspace --all-targets --all-features
