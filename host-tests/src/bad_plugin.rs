//! The builds of `plugins/test-bad-*`, which the emulator's build script makes with the others.

use std::path::{Path, PathBuf};

use wasmnic::PluginKind;

/// `binary` is any of the workspace's.
pub fn bad_plugin(binary: &Path, kind: PluginKind) -> PathBuf {
    let builds = binary.with_file_name("plugins").join("wasm32-unknown-unknown/release");
    builds.join(format!("test_bad_{kind}.wasm"))
}
