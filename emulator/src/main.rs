//! The `wasmnic` command: everything that connects the library's engine to files, sockets and time.

mod capture_file;
mod cli;
mod config;
mod control;
mod plugin_commands;
mod qemu_args;
mod run_folder;
mod server;
mod simulate;
mod summary;
mod table;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use log::LevelFilter;
use wasmnic::Record;

use crate::cli::{Cli, Command};
use crate::config::Config;
use crate::control::Request;
use crate::run_folder::RunFolder;
use crate::server::Server;

/// Under `--strict`.
const DRIVER_AT_FAULT: u8 = 3;

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    run(cli.command).unwrap_or_else(|error| {
        eprintln!("wasmnic: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let output = match command {
        Command::Serve { config, folder, capture, trace, strict } => {
            let capture = capture.map(|file| Request::StartCapture { file });
            let trace = trace.map(|file| Request::StartTrace { file });
            let reports =
                serve(config.as_deref(), &folder, capture.into_iter().chain(trace).collect())?;
            if strict && !reports.is_empty() {
                eprint!("wasmnic: the driver checker has reports:\n{}", table::render(&reports)?);
                return Ok(DRIVER_AT_FAULT.into());
            }
            String::new()
        }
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
            let mut config = Config::load(Some(&config), &RunFolder::default())?;
            config.simulation.seed = seed.unwrap_or(config.simulation.seed);
            let results = simulate::run(&config)?;
            results.write(&out)?;
            table::render(&results.summary())?
        }
        Command::Decode { file, json } => {
            for record in
                capture_file::read(&file)?.iter().map(|frame| wasmnic::decode_frame(frame))
            {
                print(
                    &(if json { serde_json::to_string(&record)? } else { record.to_string() }
                        + "\n"),
                )?;
            }
            String::new()
        }
        Command::Plugin(command) => command.run()?,
        Command::Manual { folder } => {
            clap_mangen::generate_to(Cli::command(), &folder)?;
            for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
                clap_complete::generate_to(shell, &mut Cli::command(), "wasmnic", &folder)?;
            }
            String::new()
        }
    };
    print(&output).map(|()| ExitCode::SUCCESS)
}

fn serve(config: Option<&Path>, folder: &RunFolder, requests: Vec<Request>) -> Result<Vec<Record>> {
    let config = Config::load(config, folder)?;
    let greeting = summary::table(&config, folder) + &summary::how_to_attach(&config, folder)?;
    let server = Server::start(config, folder, requests)?;
    print(&greeting)?;
    server.run()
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
