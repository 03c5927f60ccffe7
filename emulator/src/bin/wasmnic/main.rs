//! The `wasmnic` command: everything that connects the library's engine to files and sockets.

mod commands;
mod config;
mod files;
mod server;

use std::io::{self, Write};
use std::sync::Arc;
use std::{env, process};

use anyhow::{Result, ensure};
use clap::Parser;
use log::LevelFilter;
use signal_hook::consts::SIGXFSZ;

use crate::commands::{Cli, Verdict};
use crate::files::output::ReaderLeft;

const LOG_VARIABLE: &str = "WASMNIC_LOG";

fn main() {
    match run(Cli::parse()) {
        Err(error) if !error.is::<ReaderLeft>() => {
            // The lock is kept to the end, so that no other thread's message follows the cause.
            let mut stderr = io::stderr().lock();
            _ = writeln!(stderr, "wasmnic: {error:#}");
            process::exit(error.downcast_ref::<Verdict>().map_or(1, |it| it.status.into()));
        }
        _ => {}
    }
}

fn run(cli: Cli) -> Result<()> {
    start_logging()?;
    // A file that outgrows `ulimit -f` then gives a write error, as a full disk does.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    cli.run()
}

fn start_logging() -> Result<()> {
    // The logger would take any other word for a module's name.
    let filter = env::var(LOG_VARIABLE).unwrap_or_default();
    ensure!(
        filter.is_empty() || filter.contains('=') || filter.parse::<LevelFilter>().is_ok(),
        "{LOG_VARIABLE} is {filter:?}; the levels are error, warn, info and debug"
    );
    let mut logger = env_logger::Builder::new();
    logger.filter_level(LevelFilter::Info).format_target(false).format_timestamp_millis();
    for talkative in ["cranelift", "regalloc2", "vfio_user", "wasmtime", "wit_"] {
        logger.filter_module(talkative, LevelFilter::Warn);
    }
    // It warns of its own housekeeping, which no user can help.
    logger.filter_module("wasmtime_internal_cache", LevelFilter::Error);
    logger.parse_env(LOG_VARIABLE).init();
    Ok(())
}
