//! Builds the built-in plugins for Wasm, so that the library can embed them.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

/// Settings of the outer build, such as clippy's wrapper, that would break the inner one.
const OUTER_SETTINGS: [&str; 6] = [
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_ARGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "RUSTFLAGS",
    "CARGO_BUILD_TARGET",
    "CARGO_INCREMENTAL",
];

fn main() -> Result<()> {
    let plugins = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../plugins");
    println!("cargo::rerun-if-env-changed=PLUGIN_RUSTC");
    println!("cargo::rerun-if-changed=spec/src");
    for entry in plugins.read_dir().context("cannot read the plugins folder")? {
        let path = entry?.path();
        if !path.ends_with("target") {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }

    let rustc = env::var_os("PLUGIN_RUSTC").or(env::var_os("RUSTC")).context("no RUSTC")?;
    let libraries = Command::new(&rustc)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .with_context(|| format!("cannot run {}", rustc.display()))?;
    if !PathBuf::from(String::from_utf8(libraries.stdout)?.trim_end()).is_dir() {
        println!("cargo::error=the plugins need a Wasm target: run `rustup target add {TARGET}`");
        return Ok(());
    }

    // Above OUT_DIR, so that `cargo build`, `test` and `clippy` share one build.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target_dir = out.ancestors().nth(3).context("OUT_DIR is too shallow")?.join("plugins");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--locked", "--target", TARGET, "--target-dir"]);
    cargo.arg(&target_dir).current_dir(plugins).env("RUSTC", rustc);
    for setting in OUTER_SETTINGS {
        cargo.env_remove(setting);
    }
    ensure!(cargo.status()?.success(), "the plugins did not build");
    println!("cargo::rustc-env=PLUGIN_DIR={}", target_dir.join(TARGET).join("release").display());
    Ok(())
}
