//! One running guest: its QEMU, its logs, and the answers to its requests.

use std::ffi::OsString;
use std::io::{self, Write};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::str::FromStr;

use anyhow::{Context, Result, bail};

use crate::barrier::{self, Position};
use crate::channel::{Channel, Reply, Request, Wait};
use crate::errands::{Errands, UNREACHABLE};
use crate::folder::Folder;
use crate::job::Job;
use crate::junit::Case;
use crate::kernel_log::{WARNING_MARK, past_false_alarm};
use crate::logs::{self, GUEST_LOGS, Log};
use crate::machine::{Machine, Terminals};
use crate::network::Nic;
use crate::orders::{Order, Orders};
use crate::process::Process;
use crate::progress::Progress;
use crate::relay::{Call, Relay};
use crate::run_folder::RunFolder;
use crate::verdict::Failure;

enum Answer {
    Ready(Reply),
    AtBarrier(Wait),
    AfterErrand(Wait),
    FromEmulator(Call),
}

pub struct Guest {
    pub index: u8,
    pub interactive: bool,
    pub progress: Progress,
    /// The last that it sent in each boot.
    pub coverage: Vec<Vec<u8>>,
    /// Whether its output is printed, which it is not beside a prompt or in a sweep.
    is_heard: bool,
    qemu: Qemu,
    logs: Logs,
    /// With the id of its request.
    pending: Option<(Vec<u8>, Answer)>,
}

/// They outlast a replacement of the guest.
struct Logs {
    qemu: Log,
    console: Log,
    output: Log,
}

struct Qemu {
    process: Process,
    channel: Channel,
    orders: Orders,
}

impl Qemu {
    fn start(
        machine: &Machine,
        run: &RunFolder,
        logs: &Logs,
        index: u8,
        nic: &Nic,
        interactive: bool,
    ) -> Result<Self> {
        let ((channel, channels_end), (orders, orders_end)) = (Channel::new()?, Channel::new()?);
        let mut console = logs.console.spool().writer()?;
        console.write_all(machine.snapshot(index).map_or(&[], |snapshot| &snapshot.console))?;
        let terminals = Terminals {
            console: &console,
            output: &logs.output.spool().writer()?,
            channel: &channels_end,
            orders: &orders_end,
            interactive,
        };
        let mut command = machine.command(run, index, nic, &terminals);
        command.stderr(logs.qemu.spool().writer()?);
        if !interactive {
            // Ctrl-C is for the lab, which then stops everything in order.
            command.process_group(0).stdin(Stdio::null()).stdout(logs.qemu.spool().writer()?);
        }
        Ok(Self { process: Process::spawn(&mut command)?, channel, orders: Orders::new(orders) })
    }
}

impl Guest {
    pub fn boot(
        machine: &Machine,
        run: &RunFolder,
        logs: &Folder,
        index: u8,
        nic: &Nic,
        job: &Job,
    ) -> Result<Self> {
        let [qemu, console, output] =
            GUEST_LOGS.map(|kind| Log::create(logs, &logs::guest_log(index, kind)));
        let logs = Logs { qemu: qemu?, console: console?, output: output? };
        let interactive = job.is_interactive(index);
        Ok(Self {
            index,
            interactive,
            progress: Progress::new(!machine.modules(index).is_empty()),
            coverage: Vec::new(),
            is_heard: !matches!(job, Job::Shell { .. } | Job::Sweep { .. }),
            qemu: Qemu::start(machine, run, &logs, index, nic, interactive)?,
            logs,
            pending: None,
        })
    }

    /// Boots a new one in its place.
    pub fn replace(&mut self, machine: &Machine, run: &RunFolder, nic: &Nic) -> Result<()> {
        self.stop(&mut Vec::new())?;
        self.logs.console.skip_earlier();
        self.qemu = Qemu::start(machine, run, &self.logs, self.index, nic, self.interactive)?;
        self.progress = Progress::new(!machine.modules(self.index).is_empty());
        Ok(())
    }

    /// As it does if it cannot load a snapshot.
    pub fn has_qemu_failed_early(&mut self) -> bool {
        let status = self.qemu.process.exit_status().ok().flatten();
        self.progress.is_in_first_boot() && status.is_some_and(|status| !status.success())
    }

    pub fn start_job(&mut self, commands: String) {
        self.logs.console.skip_earlier();
        self.progress.start_again();
        self.qemu.orders.give(Order::StartJob(commands));
    }

    pub fn stop_job(&mut self) {
        self.qemu.orders.give(Order::StopJob);
    }

    /// Takes in what is new. The tests that its output reports go to `cases`.
    pub fn poll(
        &mut self,
        relay: &Relay,
        errands: &mut Errands,
        cases: &mut Vec<Case>,
    ) -> Result<()> {
        // Read before the logs, which then hold all that led up to it.
        let qemu_status = self.qemu.process.exit_status()?;
        let request = self.qemu.channel.next_request()?;

        self.logs.qemu.new_lines()?;
        let lines = self.logs.output.new_lines()?;
        // A kept guest outlives a failure to print, and needs its answer.
        let printed = self.take_output(lines, cases);
        self.logs.console.new_lines()?.iter().for_each(|line| self.progress.read_kernel_line(line));
        if let Some(Request { id, words }) = request {
            self.pending = Some((id, self.answer(&words, relay, errands, cases)?));
        }
        match qemu_status {
            Some(status) if status.success() => self.progress.powered_off(),
            Some(status) => {
                self.progress.lose();
                self.logs.qemu.show(None);
                bail!("the QEMU of guest {} ended with {status}", self.index);
            }
            None => {}
        }
        printed
    }

    pub fn reply(&mut self, guests: &[Position], errands: &mut Errands) -> Result<()> {
        self.qemu.orders.deliver(|| errands.next_order(self.index))?;
        let Some((id, answer)) = &mut self.pending else { return Ok(()) };
        let reply = match answer {
            Answer::Ready(reply) => Some(mem::take(reply)),
            Answer::AtBarrier(wait) => barrier::reply(wait.number, guests).or(wait.put_off()),
            Answer::AfterErrand(wait) => errands.take_result(wait.number).or(wait.put_off()),
            Answer::FromEmulator(call) => call.reply()?,
        };
        if let Some(reply) = reply {
            self.qemu.channel.reply(id, reply)?;
            self.pending = None;
        }
        Ok(())
    }

    fn answer(
        &mut self,
        words: &[OsString],
        relay: &Relay,
        errands: &mut Errands,
        cases: &mut Vec<Case>,
    ) -> Result<Answer> {
        let verb = words.first().and_then(|verb| verb.to_str()).unwrap_or_default();
        match (verb, words.get(1..).unwrap_or_default()) {
            ("ctl", words) => {
                let refuse = |error| Answer::Ready(Reply::error(1, format!("wasmnic: {error:#}")));
                return Ok(relay.call(words).map_or_else(refuse, Answer::FromEmulator));
            }
            ("barrier", []) => {
                self.progress.barriers = self.progress.barriers.saturating_add(1);
                return Ok(Answer::AtBarrier(Wait::new(self.progress.barriers)));
            }
            ("barrier", [again]) => return Ok(Answer::AtBarrier(Wait::new(number(again)?))),
            ("on", [guest, command]) => {
                return Ok(match errands.open(&guest.to_string_lossy(), command.as_bytes()) {
                    Ok(number) => Answer::AfterErrand(Wait::new(number)),
                    Err(error) => Answer::Ready(Reply::error(UNREACHABLE, format!("on: {error}"))),
                });
            }
            ("on", [again]) => return Ok(Answer::AfterErrand(Wait::new(number(again)?))),
            ("ran", [errand, status, out, err]) => {
                errands.finish(number(errand)?, number(status)?, out.as_bytes(), err.as_bytes());
            }
            ("booted", []) => {
                self.end_output_line(cases)?;
                self.coverage.push(Vec::new());
                let earlier = self.progress.booted();
                if earlier != Some(0) {
                    self.qemu.orders.forget();
                    errands.fail_in_restarted(self.index);
                }
                return Ok(Answer::Ready(
                    earlier.map_or(Reply::new(1, ""), |it| Reply::new(0, it)),
                ));
            }
            ("coverage", [archive]) => {
                self.coverage.pop();
                self.coverage.push(archive.as_bytes().into());
            }
            ("started", []) => self.progress.started(),
            ("rebooting", []) => self.progress.rebooting(),
            ("broken", [reason]) => self.progress.fail(Failure::broken(reason.to_string_lossy())),
            ("ended", [status, kernel_log]) => {
                self.end_output_line(cases)?;
                self.take_kernel_log(&kernel_log.to_string_lossy())?;
                self.progress.ended(number(status)?);
            }
            _ => return Ok(Answer::Ready(Reply::error(2, format!("the lab cannot `{verb}`")))),
        }
        Ok(Answer::Ready(Reply::default()))
    }

    /// The console may have been quiet during the boot, or be behind.
    fn take_kernel_log(&mut self, text: &str) -> Result<()> {
        if !self.progress.kernel.warned && past_false_alarm(text).contains(WARNING_MARK) {
            self.logs.console.append(format!("--- dmesg\n{text}\n").as_bytes())?;
        }
        text.lines().for_each(|line| self.progress.read_kernel_line(line));
        Ok(())
    }

    fn end_output_line(&mut self, cases: &mut Vec<Case>) -> Result<()> {
        let line = self.logs.output.take_partial_line();
        self.take_output(Vec::from_iter(line), cases)
    }

    fn take_output(&self, lines: Vec<String>, cases: &mut Vec<Case>) -> Result<()> {
        if !self.interactive {
            cases.extend(lines.iter().filter_map(|line| Case::from_line(self.index, line)));
        }
        let mut stdout = io::stdout().lock();
        for line in lines.iter().filter(|_| self.is_heard) {
            writeln!(stdout, "[{}] {line}", self.index)
                .context("cannot write to standard output")?;
        }
        Ok(())
    }

    /// Also takes in the last of its logs.
    pub fn stop(&mut self, cases: &mut Vec<Case>) -> Result<()> {
        self.qemu.process.stop()?;
        self.pending = None;
        let lines = self.logs.output.finish()?;
        self.take_output(lines, cases)?;
        self.logs.console.finish()?.iter().for_each(|line| self.progress.read_kernel_line(line));
        self.logs.qemu.finish().map(drop)
    }

    /// Puts the guest's name before the reason.
    pub fn blame(&self, Failure { status, reason }: &Failure) -> Failure {
        Failure { status: *status, reason: format!("guest {} {reason}", self.index) }
    }

    pub fn show_logs(&self) {
        self.logs.console.show(self.progress.kernel.warned.then_some(WARNING_MARK));
        if !self.is_heard && !self.interactive {
            self.logs.output.show(None);
        }
    }
}

fn number<T: FromStr>(word: &OsString) -> Result<T> {
    let number = word.to_str().and_then(|word| word.parse().ok());
    number.context("a guest's request has a wrong number")
}
