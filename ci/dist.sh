#!/bin/bash
# Packages the crates and a tarball of the binaries into TARGET/dist. The argument is TARGET.
set -euo pipefail

target=$(realpath "$1")
binaries=$target/release
name=wasmnic-$("$binaries/wasmnic" --version | cut -d ' ' -f 2)-$(uname -m)-linux
stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
rm -rf "$target/dist"
mkdir -p "$target/dist" "$stage/source"

# emulator/build.rs says why the packaged crate carries its plugins ready built.
git ls-files -z | xargs -0 cp --parents --no-dereference --target-directory "$stage/source"
bundled=$stage/source/emulator/bundled
mkdir -p "$bundled/sdk"
cp "$binaries"/plugins/wasm32-unknown-unknown/release/*.wasm "$bundled"
rm "$bundled"/test_*.wasm
cp -r plugins/sdk/{src,examples} "$bundled/sdk"
cargo package --quiet --no-verify --manifest-path "$stage/source/Cargo.toml" --target-dir "$stage/crates" \
    --package wasmnic-spec --package wasmnic --package wasmnic-lab
cp "$stage"/crates/package/*.crate "$target/dist"

share=$stage/$name/share
mkdir -p "$stage/$name/bin" "$share"/{man/man1,doc/wasmnic,bash-completion/completions} \
    "$share"/{zsh/site-functions,fish/vendor_completions.d}
for program in wasmnic wasmnic-lab; do
    install --strip "$binaries/$program" "$stage/$name/bin"
    "$binaries/$program" manual "$share/man/man1"
    mv "$share/man/man1/$program.bash" "$share/bash-completion/completions/$program"
    mv "$share/man/man1/_$program" "$share/zsh/site-functions"
    mv "$share/man/man1/$program.fish" "$share/fish/vendor_completions.d"
done
cp -r README.md CHANGELOG.md LICENSE-* docs configs examples wit "$share/doc/wasmnic"
tar --create --gzip --file "$target/dist/$name.tar.gz" --directory "$stage" "$name"
ls "$target/dist"
