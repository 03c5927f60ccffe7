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
mod kernel;
mod lab;
mod logs;
mod machine;
mod network;
mod process;
mod qemu;
mod run_folder;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cache::Cache;
use crate::cli::{Cli, Command};
use crate::kernel::{Kernel, KernelChoice};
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
    match command {
        Command::Run { options, timeout, command } => {
            let job = Job::Script(Script::new(&command)?);
            return lab::run(&cache, &options, &job, Some(timeout));
        }
        Command::Shell { options, command } => {
            let others = (!command.is_empty()).then(|| Script::new(&command));
            let job = Job::Shell { others: others.transpose()? };
            return lab::run(&cache, &options, &job, None);
        }
        Command::Prepare => {
            Qemu::find(&cache)?;
            cache.root()?;
            Kernel::find(&cache, &KernelChoice::Stable)?;
            Kernel::find(&cache, &KernelChoice::New)?;
        }
        Command::Headers { kernel } => {
            println!("{}", Kernel::find(&cache, &kernel)?.headers()?.display());
        }
    }
    Ok(ExitCode::SUCCESS)
}
