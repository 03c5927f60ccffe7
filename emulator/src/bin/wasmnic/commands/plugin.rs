//! `wasmnic plugin`: the built-in plugins, and help for writing one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use wasmnic::{Engine, NicSpec, PluginKind, Record, WIT};

use super::table;
use crate::config;
use crate::files::output;

macro_rules! sdk_files {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!(env!("SDK_DIR"), "/", $path)))),*]
    };
}

const SDK: [(&str, &str); 14] = sdk_files!(
    "src/bindings.rs",
    "src/congestion.rs",
    "src/device.rs",
    "src/fake/host.rs",
    "src/fake/memory.rs",
    "src/fake/mod.rs",
    "src/fake/placement.rs",
    "src/icrc.rs",
    "src/imports.rs",
    "src/lib.rs",
    "src/parameters.rs",
    "src/runtime.rs",
    "src/transport.rs",
    "src/types.rs"
);
const EXAMPLES: [(&str, &str); 4] = sdk_files!(
    "examples/device.rs",
    "examples/transport.rs",
    "examples/icrc.rs",
    "examples/congestion.rs"
);

#[derive(Subcommand)]
pub enum PluginCommand {
    /// List the built-in plugins
    List,
    /// Say what kind of plugin a file is, and whether it loads and starts
    Check {
        /// A .wasm file
        file: PathBuf,
    },
    /// Write a crate for a new plugin, with a copy of the SDK
    New {
        /// device, transport, icrc or congestion
        kind: PluginKind,
        /// A folder that does not exist yet; the crate is named after it
        folder: PathBuf,
    },
    /// Write a built-in plugin to a file
    Export {
        /// device, transport, icrc or congestion
        kind: PluginKind,
        /// The plugin's name, as in a config
        name: String,
        /// The .wasm file to write
        file: PathBuf,
    },
}

impl PluginCommand {
    /// Returns what to print.
    pub fn run(self) -> Result<String> {
        match self {
            Self::List => list(),
            Self::Check { file } => check(&file).with_context(|| file.display().to_string()),
            Self::New { kind, folder } => scaffold(kind, &folder),
            Self::Export { kind, name, file } => {
                output::PLUGIN.write(&file, config::builtin_plugin(kind, &name)?)?;
                Ok(String::new())
            }
        }
    }
}

fn list() -> Result<String> {
    let rows = PluginKind::ALL.into_iter().flat_map(|kind| {
        kind.builtins().map(move |name| {
            let default = if name == kind.default_plugin() { "yes" } else { "" };
            Record::of("kind", kind.to_string()).with("name", name).with("default", default)
        })
    });
    table::render(&Vec::from_iter(rows))
}

fn check(file: &Path) -> Result<String> {
    let plugin = config::read_plugin(file)?;
    let kind = plugin.kind()?;
    let (name, mac) = ("check", [2, 0, 0, 0, 0, 1]);
    let mut nic = match kind {
        PluginKind::Device => NicSpec::with_device(name, mac, plugin.clone())?,
        _ => NicSpec::new(name, mac),
    };
    *nic.plugin_mut(kind) = plugin;
    Engine::new()?.add_nic(nic).with_context(|| format!("this {kind} plugin does not fit"))?;
    Ok(format!("{}: {kind} plugin; it loads, and starts with no parameters\n", file.display()))
}

fn scaffold(kind: PluginKind, folder: &Path) -> Result<String> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_allowed),
        "`{name}` cannot name a crate: use letters, digits, - and _, and start with a letter"
    );
    ensure!(!folder.exists(), "{} exists already", folder.display());

    let manifest = include_str!("templates/plugin.toml").replace("NAME", &name);
    let example = EXAMPLES.iter().find(|(path, _)| *path == format!("examples/{kind}.rs"));
    let own = [
        ("Cargo.toml", manifest.as_str()),
        (".cargo/config.toml", "[build]\ntarget = \"wasm32-unknown-unknown\"\n"),
        (".gitignore", "/target\n"),
        ("src/lib.rs", example.expect("each kind has one").1),
        ("sdk/Cargo.toml", include_str!("templates/sdk.toml")),
    ];
    for (base, files) in [("", &own[..]), ("sdk", &SDK), ("sdk/wit", WIT)] {
        for (path, text) in files {
            let path = folder.join(base).join(path);
            fs::create_dir_all(path.with_file_name(""))
                .with_context(|| format!("cannot create {}", folder.display()))?;
            write(&path, text.as_bytes())?;
        }
    }
    let built = folder.join("target/wasm32-unknown-unknown/release").join(name.replace('-', "_"));
    Ok(format!(
        "Run `cargo build --release` in {}. Then, in a [[nic]] table:\n  {kind} = {}\n",
        folder.display(),
        toml::Value::from(format!("{}.wasm", built.display()))
    ))
}

fn write(file: &Path, content: &[u8]) -> Result<()> {
    fs::write(file, content).with_context(|| format!("cannot write {}", file.display()))
}
