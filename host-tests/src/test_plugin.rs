//! The builds of `plugins/test-*`, which the emulator's build script makes with the others.

use std::path::{Path, PathBuf};

/// `binary` is any of the workspace's, and `name` is such as `bad_device`.
pub fn test_plugin(binary: &Path, name: &str) -> PathBuf {
    let builds = binary.with_file_name("plugins").join("wasm32-unknown-unknown/release");
    builds.join(format!("test_{name}.wasm"))
}
