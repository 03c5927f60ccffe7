//! The `wasmnic` command: everything that connects the library's engine to files, sockets and time.

mod capture_file;
mod cli;
mod config;
mod control;
mod manual;
mod output;
mod plugin_commands;
mod qemu_args;
mod run_folder;
mod serve;
mod server;
mod simulate;
mod summary;
mod table;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::{env, process};

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use log::LevelFilter;
use signal_hook::consts::SIGXFSZ;
use wasmnic::Record;

use crate::cli::{Cli, Command};
use crate::config::Config;
use crate::control::Request;
use crate::output::{ReaderLeft, print};
use crate::run_folder::RunFolder;
use crate::serve::Verdict;

const LOG_VARIABLE: &str = "WASMNIC_LOG";

fn main() {
    match run(Cli::parse().command) {
        Err(error) if !error.is::<ReaderLeft>() => {
            // The lock is kept to the end, so that no other thread's message follows the cause.
            let mut stderr = io::stderr().lock();
            _ = writeln!(stderr, "wasmnic: {error:#}");
            process::exit(error.downcast_ref::<Verdict>().map_or(1, |it| it.status.into()));
        }
        _ => {}
    }
}

fn run(command: Command) -> Result<()> {
    start_logging()?;
    // A file that outgrows `ulimit -f` then gives a write error, as a full disk does.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let output = match command {
        Command::Serve(serve) => return serve.run(),
        Command::Check { config, folder, json } => {
            let config = Config::load(config.as_deref(), &folder)?;
            config.build_engine()?;
            if json { summary::json(&config) } else { summary::table(&config, &folder) }
        }
        Command::QemuArgs { nics, folder, memory } => {
            let words = qemu_args::words(&nics, &folder, &memory)?;
            // What a terminal shows gets pasted into a shell; `$(...)` would keep the quotes.
            let line = if io::stdout().is_terminal() {
                shlex::try_join(words.iter().map(String::as_str))?
            } else {
                words.join(" ")
            };
            line + "\n"
        }
        Command::Ctl { folder, json, request } => ctl(request, &folder, json)?,
        Command::Simulate { config, out, seed } => {
            table::render(&simulate::run(&config, &out, seed)?)?
        }
        Command::Decode { file, json } => {
            return capture_file::for_each_frame(&file, |frame| {
                let record = frame.decode();
                let line = if json { serde_json::to_string(&record)? } else { record.to_string() };
                print(&(line + "\n"))
            });
        }
        Command::Plugin(command) => command.run()?,
        Command::Manual { folder } => return manual::write(Cli::command(), &folder),
    };
    print(&output)
}

fn ctl(request: Request, folder: &RunFolder, json: bool) -> Result<String> {
    let (is_counters, is_id) =
        (matches!(request, Request::Counters { .. }), matches!(request, Request::AddFault { .. }));
    let records = request.send(folder)?;
    match &records[..] {
        _ if json => Ok(serde_json::to_string(&records)? + "\n"),
        [only] if is_id => Ok(format!("{}\n", only.number("id").unwrap_or(0))),
        [all] if is_counters => {
            let row =
                |name| Record::of("counter", name).with("value", all.number(name).unwrap_or(0));
            table::render(&Vec::from_iter(all.names().map(row)))
        }
        _ => table::render(&records),
    }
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
    logger.parse_env(LOG_VARIABLE).init();
    Ok(())
}
