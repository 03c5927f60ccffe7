//! The `wasmnic` command: everything that connects the library's engine to files, sockets and time.

mod cli;
mod config;
mod qemu_args;
mod run_folder;
mod server;
mod summary;

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use log::LevelFilter;

use crate::cli::{Cli, Command, PluginCommand};
use crate::config::Config;
use crate::server::Server;

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wasmnic: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Serve { config, folder, capture } => {
            let config = Config::load(config.as_deref(), &folder)?;
            let server = Server::start(&config, &folder, capture.as_deref())?;
            print(
                &(summary::table(&config, &folder) + &summary::how_to_attach(&config, &folder)?),
            )?;
            server.run()
        }
        Command::Check { config, folder, json } => {
            let config = Config::load(config.as_deref(), &folder)?;
            config.build_engine()?;
            print(&if json { summary::json(&config) } else { summary::table(&config, &folder) })
        }
        Command::QemuArgs { nics, folder, memory } => {
            let words = qemu_args::words(&nics, &folder, &memory)?;
            // What a terminal shows gets pasted into a shell; `$(...)` would keep the quotes.
            let line = if io::stdout().is_terminal() {
                shlex::try_join(words.iter().map(String::as_str))?
            } else {
                words.join(" ")
            };
            print(&format!("{line}\n"))
        }
        Command::Plugin(PluginCommand::Export { kind, name, file }) => {
            let wasm = config::builtin_plugin(kind, &name)?;
            fs::write(&file, wasm).with_context(|| format!("cannot write {}", file.display()))
        }
    }
}

/// Unlike `print!`, does not panic when the reader has left.
fn print(text: &str) -> Result<()> {
    io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")
}

fn start_logging() {
    let mut logger = env_logger::Builder::new();
    logger.filter_level(LevelFilter::Info).format_target(false).format_timestamp_millis();
    for talkative in ["cranelift", "regalloc2", "vfio_user", "wasmtime", "wit_"] {
        logger.filter_module(talkative, LevelFilter::Warn);
    }
    logger.parse_env("WASMNIC_LOG").init();
}
