//! The guests and their emulator: starts them, watches them, and gives the verdict.

use std::mem;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::barrier::Position;
use crate::cache::Cache;
use crate::cli::Options;
use crate::coverage::Coverage;
use crate::door::Caller;
use crate::errands::Errands;
use crate::folder::Folder;
use crate::guest::Guest;
use crate::job::{self, Job, Task};
use crate::junit::Case;
use crate::machine::Machine;
use crate::network::{self, Emulator, Nic};
use crate::outputs::Outputs;
use crate::process::{self, Interruption, POLL_INTERVAL};
use crate::relay::Relay;
use crate::run_folder::RunFolder;
use crate::snapshot::Shelf;
use crate::streams::tell;
use crate::verdict::{BROKEN_LAB, CALLER_LEFT, Failure, TIMED_OUT, Verdict};

/// A lab's whole life, if it has one job.
pub fn run(
    options: &Options,
    job: &Job,
    outputs: &Outputs,
    cases: &mut Vec<Case>,
) -> Result<Verdict> {
    let mut lab = Lab::boot(options, job, outputs)?;
    let has_timeout = matches!(job, Job::Script(_)) && options.gdb.is_none();
    let limits = Limits { seconds: has_timeout.then_some(options.timeout), caller: None };
    let verdict = lab.watch(limits, cases)?;
    Ok(lab.close(verdict, cases))
}

/// What ends a wait for the guests, besides a signal.
pub struct Limits<'a> {
    pub seconds: Option<u32>,
    /// By leaving.
    pub caller: Option<&'a Caller>,
}

/// The fields are in the order in which they must end.
pub struct Lab<'a> {
    guests: Vec<Guest>,
    emulator: Option<Emulator>,
    run: RunFolder,
    machine: Machine<'a>,
    nics: Vec<Nic>,
    relay: Relay<'a>,
    errands: Errands,
    coverage: Option<Coverage>,
    interruption: Interruption,
}

impl<'a> Lab<'a> {
    /// After a signal it may have no guests.
    pub fn boot(options: &'a Options, job: &'a Job, outputs: &'a Outputs) -> Result<Self> {
        let Outputs { logs, share, .. } = outputs;
        let cache = Cache::open()?;
        let mut machine = Machine::prepare(&cache, options, job, share.as_ref())?;
        let coverage = options.coverage.as_ref().map(|folder| Coverage::prepare(&cache, folder));
        let coverage = coverage.transpose()?;
        let interruption = Interruption::watch()?;
        let run = RunFolder::create(options, job, share.as_ref())?;
        machine.write_images(&run)?;
        tell(format!("wasmnic-lab: logs are in {}", logs.path().display()));

        let (emulator, nics) = if options.soft_roce {
            (None, network::soft_roce_nics(options.guests)?)
        } else {
            let (emulator, nics) = Emulator::start(options, run.path(), logs)?;
            (Some(emulator), nics)
        };
        machine.fetch_snapshots(&Shelf(cache.snapshots()), &nics, &interruption);
        let relay = Relay {
            program: emulator.as_ref().map(|emulator| emulator.program().into()),
            run_folder: run.path().into(),
            outputs,
            script_folder: job.folder().map(Folder::open).transpose()?,
        };
        let (guests, errands) = (Vec::new(), Errands::new(options.guests));
        let mut lab =
            Self { guests, emulator, run, machine, nics, relay, errands, coverage, interruption };
        while !lab.emulator.as_mut().map_or(Ok(true), Emulator::is_listening)? {
            if lab.is_interrupted() {
                return Ok(lab);
            }
            sleep(POLL_INTERVAL);
        }
        for (index, nic) in (0..).zip(&lab.nics) {
            lab.guests.push(Guest::boot(&lab.machine, &lab.run, logs, index, nic, job)?);
        }
        Ok(lab)
    }

    pub fn logs(&self) -> &Folder {
        &self.relay.outputs.logs
    }

    pub fn is_interrupted(&self) -> bool {
        self.interruption.exit_status().is_some()
    }

    pub fn check_emulator(&mut self) -> Result<()> {
        self.emulator.as_mut().map_or(Ok(()), Emulator::check_running)
    }

    /// Serves the guests until their job has a verdict.
    pub fn watch(&mut self, limits: Limits, cases: &mut Vec<Case>) -> Result<Verdict> {
        let deadline = limits.seconds.map(|it| Instant::now() + Duration::from_secs(it.into()));
        loop {
            let has_left = limits.caller.is_some_and(Caller::has_left);
            if let Some(status) =
                self.interruption.exit_status().or(has_left.then_some(CALLER_LEFT))
            {
                return Ok(Verdict::Interrupted { status });
            }
            self.check_emulator()?;
            self.poll_guests(cases)?;
            if let Some(verdict) = judge(&self.guests, deadline) {
                return Ok(verdict);
            }
            self.reply()?;
            sleep(POLL_INTERVAL);
        }
    }

    fn poll_guests(&mut self, cases: &mut Vec<Case>) -> Result<()> {
        for (guest, nic) in self.guests.iter_mut().zip(&self.nics) {
            let Err(error) = guest.poll(&self.relay, &mut self.errands, cases) else { continue };
            if !(guest.has_qemu_failed_early() && self.machine.discard_snapshot(guest.index)) {
                return Err(error);
            }
            tell(format!("wasmnic-lab: {error:#}; booting it without its snapshot"));
            guest.replace(&self.machine, &self.run, nic)?;
        }
        Ok(())
    }

    fn reply(&mut self) -> Result<()> {
        let positions = Vec::from_iter(self.guests.iter().map(|it| Position::of(&it.progress)));
        self.guests.iter_mut().try_for_each(|guest| guest.reply(&positions, &mut self.errands))
    }

    /// What did not end the job may still fail it.
    pub fn add_late_failure(&self, verdict: &mut Verdict) {
        if let (Verdict::Passed, Some(failure)) = (&verdict, late_failure(&self.guests)) {
            verdict.add(failure);
        }
    }

    pub fn show_logs(&self, verdict: &Verdict) {
        if let Verdict::Failed(Failure { status, .. }) = *verdict {
            self.emulator.iter().for_each(Emulator::show_log);
            self.guests.iter().filter(|it| is_suspect(it, status)).for_each(Guest::show_logs);
        }
    }

    /// Stops everything, and adds what that brings to light.
    pub fn close(mut self, mut verdict: Verdict, cases: &mut Vec<Case>) -> Verdict {
        let mut errors =
            Vec::from_iter(self.guests.iter_mut().filter_map(|it| it.stop(cases).err()));
        self.add_late_failure(&mut verdict);
        match self.emulator.as_mut().map_or(Ok(None), Emulator::stop) {
            Ok(failure) => failure.into_iter().for_each(|failure| verdict.add(failure)),
            Err(error) => errors.push(error),
        }
        errors.extend(self.relay.outputs.check_recordings_exist().err());
        self.gather_coverage();
        errors.extend(self.coverage.take().and_then(|coverage| coverage.write().err()));
        errors.into_iter().for_each(|error| verdict.add(error.into()));
        self.show_logs(&verdict);
        verdict
    }

    fn gather_coverage(&mut self) {
        if let Some(coverage) = &mut self.coverage {
            self.guests.iter_mut().for_each(|guest| coverage.add(mem::take(&mut guest.coverage)));
        }
    }
}

/// What a kept lab does between its scripts.
impl Lab<'_> {
    pub fn idle(&mut self) -> Result<()> {
        self.serve_without_job(&mut Vec::new())
    }

    /// There is no job to fail, so an error only costs the guest that it came from.
    fn serve_without_job(&mut self, cases: &mut Vec<Case>) -> Result<()> {
        self.check_emulator()?;
        for guest in self.guests.iter_mut().filter(|guest| !guest.progress.is_lost()) {
            if guest.poll(&self.relay, &mut self.errands, cases).is_err() {
                guest.progress.lose();
            }
        }
        self.reply()
    }

    /// Runs `wasmnic ctl`, and returns its output.
    pub fn control(&self, words: &[&str]) -> Result<String> {
        let program = self.relay.program.as_ref().context("this run has no emulator")?;
        let mut command = Command::new(program);
        // Ctrl-C is for the lab.
        command.process_group(0).arg("ctl").arg("--dir").arg(self.run.path());
        process::output(command.args(words))
    }

    pub fn are_guests_fit(&self) -> bool {
        self.guests.iter().all(|guest| guest.progress.is_fit())
    }

    /// Stops them, so that they are replaced.
    pub fn discard_guests(&mut self) -> Result<()> {
        self.guests.iter_mut().for_each(|guest| guest.progress.lose());
        self.guests.iter_mut().try_for_each(|guest| guest.stop(&mut Vec::new()))
    }

    /// Returns whether there were any. They are then booting.
    pub fn replace_unfit_guests(&mut self) -> Result<bool> {
        let mut has_replaced = false;
        for (guest, nic) in self.guests.iter_mut().zip(&self.nics) {
            if guest.progress.is_fit() {
                guest.progress.stand_by();
            } else {
                tell(format!("wasmnic-lab: replacing guest {}", guest.index));
                self.run.set_job(guest.index, "")?;
                self.errands.fail_in_restarted(guest.index);
                guest.replace(&self.machine, &self.run, nic)?;
                has_replaced = true;
            }
        }
        Ok(has_replaced)
    }

    pub fn start_script(&mut self, task: &Task) -> Result<()> {
        if let Some(guest) = task.guest.filter(|&guest| usize::from(guest) >= self.guests.len()) {
            bail!("there is no guest {guest}, as they count from 0");
        }
        for guest in &mut self.guests {
            let is_chosen = task.guest.is_none_or(|chosen| chosen == guest.index);
            let commands =
                if is_chosen { job::commands(&task.command_line) } else { String::new() };
            // That is where the guest finds it after a reboot.
            self.run.set_job(guest.index, &commands)?;
            guest.start_job(commands);
        }
        Ok(())
    }

    /// Ends what runs in the guests, and stops those that are then of no more use.
    pub fn stop_script(&mut self, time_limit: Duration, cases: &mut Vec<Case>) -> Result<()> {
        self.errands.forget();
        self.guests.iter_mut().for_each(Guest::stop_job);
        let deadline = Instant::now() + time_limit;
        let is_busy = |guest: &Guest| guest.progress.is_busy();
        while self.guests.iter().any(is_busy) && Instant::now() < deadline {
            self.serve_without_job(cases)?;
            sleep(POLL_INTERVAL);
        }
        for guest in self.guests.iter_mut().filter(|guest| !guest.progress.is_fit()) {
            guest.progress.lose();
            if let Err(error) = guest.stop(cases) {
                tell(format!("wasmnic-lab: {error:#}"));
            }
        }
        Ok(())
    }

    /// Stops them without a verdict, as each script has had its own.
    pub fn dismiss_guests(&mut self, cases: &mut Vec<Case>) -> Result<()> {
        self.gather_coverage();
        self.guests.drain(..).try_for_each(|mut guest| guest.stop(cases))
    }
}

/// The first failure ends a run, except that a script may go on after a kernel warning.
/// A prompt lasts until its own guest ends.
fn judge(guests: &[Guest], deadline: Option<Instant>) -> Option<Verdict> {
    let deciding = if guests[0].interactive { &guests[..1] } else { guests };
    if let Some(failure) = failure(deciding) {
        return Some(Verdict::Failed(failure));
    }
    let Some(guest) = deciding.iter().find(|guest| !guest.progress.has_ended()) else {
        return Some(Verdict::Passed);
    };
    let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
    is_late.then(|| {
        Verdict::Failed(guest.blame(&Failure { status: TIMED_OUT, reason: "timed out".into() }))
    })
}

/// Of several, one of the set-up may have caused the others.
fn failure(guests: &[Guest]) -> Option<Failure> {
    let failures = guests.iter().filter_map(|guest| Some(guest.blame(guest.progress.failure()?)));
    failures.min_by_key(|failure| failure.status != BROKEN_LAB)
}

fn late_failure(guests: &[Guest]) -> Option<Failure> {
    failure(guests).or_else(|| {
        let guest = guests.iter().find(|guest| guest.progress.kernel.warned)?;
        Some(guest.blame(&Failure::finding("had a kernel warning")))
    })
}

fn is_suspect(Guest { progress, .. }: &Guest, run_status: u8) -> bool {
    progress.kernel.warned
        || progress.failure().is_some()
        || (run_status == TIMED_OUT && !progress.has_ended())
}
