//! Boots QEMU guests on wasmnic and runs a script in them.
//!
//! A run goes through these modules in order:
//!
//! 1. [`cache`] builds QEMU, the kernels and the root file system from Debian's packages, once.
//! 2. [`network`] starts wasmnic and decides which NIC each guest gets.
//! 3. [`run_folder`] and [`initramfs`] write what the guests run; the sources are in `guest/`.
//! 4. [`machine`] turns all that into a QEMU command line, for the binary that [`qemu`] found.
//! 5. [`lab`] starts each [`guest`] and watches them until there is a verdict.
//!
//! Guests and host talk through files alone: the run folder, which the guests mount as `/lab`,
//! and the logs that QEMU writes.

mod cache;
mod cli;
mod guest;
mod initramfs;
mod junit;
mod kernel;
mod lab;
mod logs;
mod machine;
mod network;
mod process;
mod qemu;
mod relay;
mod run_folder;
mod sweep;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::cache::Cache;
use crate::cli::{Cli, Command, Options};
use crate::kernel::Kernel;
use crate::qemu::Qemu;
use crate::run_folder::{Job, Script};

/// `git bisect run` skips a commit on this status.
const BROKEN_LAB: u8 = 125;

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            let _ = error.print();
            return BROKEN_LAB.into();
        }
        Err(help) => help.exit(),
    };
    execute(cli.command).unwrap_or_else(|error| {
        eprintln!("wasmnic-lab: {error:#}");
        BROKEN_LAB.into()
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    let cache = Cache::open()?;
    let run =
        |options, job| lab::run(&cache, &options, &job).map(|verdict| verdict.status().into());
    match command {
        Command::Run { options, command } => {
            return run(options, Job::Script(Script::new(&command)?));
        }
        Command::Shell { options, command } => {
            let others = (!command.is_empty()).then(|| Script::new(&command));
            return run(options, Job::Shell { others: others.transpose()? });
        }
        Command::RdmaCore { options, expected, only } => {
            let script = rdma_core_script(expected.as_deref(), &only)?;
            return run(Options { guests: 1, ..options }, Job::Script(script));
        }
        Command::Sweep { options, all, only } => {
            return sweep::run(&cache, options, all, &only).map(ExitCode::from);
        }
        Command::Manual { folder } => {
            clap_mangen::generate_to(Cli::command(), &folder)?;
            for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
                clap_complete::generate_to(shell, &mut Cli::command(), "wasmnic-lab", &folder)?;
            }
        }
        Command::Prepare { kernel } => {
            Qemu::find(&cache)?;
            cache.root(&[])?;
            kernel.iter().try_for_each(|choice| Kernel::find(&cache, choice).map(drop))?;
        }
        Command::Headers { kernel } => {
            println!("{}", Kernel::find(&cache, &kernel)?.headers()?.display());
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn rdma_core_script(expected: Option<&Path>, only: &[String]) -> Result<Script> {
    let find = |file: &Path| {
        fs::canonicalize(file).with_context(|| format!("cannot find {}", file.display()))
    };
    let expected = expected.map(find).transpose()?;
    let name = expected.as_deref().and_then(Path::file_name);
    let option = name.map(|name| format!("--expected=/lab/script/{}", name.display()));
    let words = ["rdma-core-tests"].into_iter().chain(option.as_deref()).chain(["--"]);
    let folder = expected.as_ref().map(|file| file.with_file_name(""));
    Script::in_guest(words.chain(only.iter().map(String::as_str)), folder)
}
