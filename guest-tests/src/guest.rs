//! One running guest.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, bail};

use crate::junit::Case;
use crate::logs::Log;
use crate::machine::{Machine, Terminals};
use crate::network::Nic;
use crate::process::Process;
use crate::run_folder::RunFolder;

/// Every warning, oops, stall and sanitizer report has one.
const WARNING_MARK: &str = "Call Trace:";

/// The last line of a panic.
const PANIC_MARK: &str = "end Kernel panic";

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    Finished { status: u8 },
    Panicked,
    PoweredOff,
}

pub struct Guest {
    pub index: u8,
    pub interactive: bool,
    pub state: State,
    pub warned: bool,
    /// The tests that its output has reported.
    pub cases: Vec<Case>,
    qemu: Process,
    qemu_log: Log,
    console: Log,
    output: Log,
}

impl Guest {
    pub fn boot(
        machine: &Machine,
        run: &RunFolder,
        logs: &Path,
        index: u8,
        nic: &Nic,
        interactive: bool,
    ) -> Result<Self> {
        let log = |kind| Log::create(logs.join(format!("guest{index}-{kind}.log")));
        let (qemu_log, console, output) = (log("qemu")?, log("console")?, log("output")?);
        let terminals = Terminals { console: console.path(), output: output.path(), interactive };
        let mut command = machine.command(run, index, nic, &terminals);
        command.stderr(qemu_log.writer()?);
        if !interactive {
            // Ctrl-C is for the lab, which then stops everything in order.
            command.process_group(0).stdin(Stdio::null()).stdout(qemu_log.writer()?);
        }
        Ok(Self {
            index,
            interactive,
            state: State::Running,
            warned: false,
            cases: Vec::new(),
            qemu: Process::spawn(&mut command)?,
            qemu_log,
            console,
            output,
        })
    }

    /// Updates the state, and prints new output if `stream` is set.
    pub fn poll(&mut self, run: &RunFolder, stream: bool) -> Result<()> {
        // Read before the logs, which then hold all that led up to it.
        let job_status = run.job_status(self.index)?;
        let qemu_status = self.qemu.exit_status()?;

        if stream {
            let lines = self.output.new_lines()?;
            self.cases.extend(lines.iter().filter_map(|line| Case::from_line(self.index, line)));
            self.print(lines)?;
        }
        for line in self.console.new_lines()? {
            self.warned |= line.contains(WARNING_MARK);
            if line.contains(PANIC_MARK) {
                self.state = State::Panicked;
            }
        }
        self.state = match (self.state, job_status, qemu_status) {
            (_, _, Some(status)) if !status.success() => {
                self.qemu_log.show(None);
                bail!("the QEMU of guest {} ended with {status}", self.index);
            }
            (State::Running, Some(status), _) => State::Finished { status },
            (State::Running, None, Some(_)) => State::PoweredOff,
            (state, ..) => state,
        };
        Ok(())
    }

    /// Prints the output that no newline has ended.
    pub fn flush(&mut self) -> io::Result<()> {
        let line = self.output.take_partial_line();
        self.print(line)
    }

    pub fn stop(&mut self) -> io::Result<()> {
        self.qemu.stop().map(drop)
    }

    pub fn show_output(&self) {
        self.output.show(None);
    }

    pub fn show_console(&self) {
        self.console.show(self.warned.then_some(WARNING_MARK));
    }

    fn print(&self, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        lines.into_iter().try_for_each(|line| writeln!(stdout, "[{}] {line}", self.index))
    }
}
