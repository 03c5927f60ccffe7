//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use wasmnic::PluginKind;

use crate::config::Name;
use crate::qemu_args::MemorySize;
use crate::run_folder::RunFolder;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "WASMNIC_LOG sets the log level: error, warn, info or debug."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve NICs to QEMU until interrupted
    Serve {
        /// A TOML file [default: mlx5 NICs nic0 and nic1]
        config: Option<PathBuf>,
        #[command(flatten)]
        folder: RunFolder,
        /// Write every frame to this pcapng file
        #[arg(long, value_name = "FILE")]
        capture: Option<PathBuf>,
    },
    /// Load a config and its plugins, and show what would be served
    Check {
        /// A TOML file [default: mlx5 NICs nic0 and nic1]
        config: Option<PathBuf>,
        #[command(flatten)]
        folder: RunFolder,
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Print the QEMU arguments that attach NICs to a guest
    ///
    /// Use it as: qemu-system-x86_64 $(wasmnic qemu-args nic0) ...
    QemuArgs {
        /// The guest's NICs
        #[arg(value_name = "NIC", default_value = "nic0")]
        nics: Vec<Name>,
        #[command(flatten)]
        folder: RunFolder,
        /// The guest's RAM, in place of QEMU's -m
        #[arg(long, value_name = "SIZE", default_value = "2G")]
        memory: MemorySize,
    },
    /// Work with plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
}

#[derive(Subcommand)]
pub enum PluginCommand {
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
