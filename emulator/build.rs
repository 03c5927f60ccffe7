//! Builds the built-in plugins for Wasm, so that the library can embed them.
//!
//! Cargo packages no crate inside another, so a packaged crate has the folder `bundled` in place of
//! the plugins' sources: their builds, and the SDK. `ci/dist.sh` fills it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";
const KINDS: [&str; 4] = ["device", "transport", "icrc", "congestion"];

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
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=wit");
    fs::write(out.join("wit.rs"), wit_files(&package.join("wit"))?)?;
    let bundled = package.join("bundled");
    if bundled.is_dir() {
        return publish(&out, &bundled, &bundled);
    }
    let plugins = package.join("../plugins");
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
    let target_dir = out.ancestors().nth(3).context("OUT_DIR is too shallow")?.join("plugins");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--locked", "--target", TARGET, "--target-dir"]);
    cargo.arg(&target_dir).current_dir(&plugins).env("RUSTC", rustc);
    for setting in OUTER_SETTINGS {
        cargo.env_remove(setting);
    }
    ensure!(cargo.status()?.success(), "the plugins did not build");
    publish(&out, &plugins, &target_dir.join(TARGET).join("release"))
}

fn publish(out: &Path, sources: &Path, built: &Path) -> Result<()> {
    println!("cargo::rustc-env=PLUGIN_DIR={}", built.display());
    println!("cargo::rustc-env=SDK_DIR={}", sources.join("sdk").display());
    Ok(fs::write(out.join("builtins.rs"), builtins(built)?)?)
}

/// The table `plugin::WIT`.
fn wit_files(root: &Path) -> Result<String> {
    let mut rows = BTreeSet::new();
    for entry in root.read_dir()?.chain(root.join("nic").read_dir()?) {
        let path = entry?.path();
        if path.is_file() {
            rows.insert(format!("({:?}, include_str!({path:?})),", path.strip_prefix(root)?));
        }
    }
    Ok(format!("&[{}]", String::from_iter(rows)))
}

/// The table of `plugin::BUILTINS`, with a row for each plugin named KIND-NAME.
fn builtins(built: &Path) -> Result<String> {
    let mut rows = BTreeSet::new();
    for entry in built.read_dir()? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        let Some(stem) = file.strip_suffix(".wasm") else { continue };
        if let Some((kind, name)) = stem.split_once('_').filter(|(kind, _)| KINDS.contains(kind)) {
            rows.insert(format!("builtin!({kind:?}, {:?}, {stem:?}),", name.replace('_', "-")));
        }
    }
    Ok(format!("&[{}]", String::from_iter(rows)))
}
