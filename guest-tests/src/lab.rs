//! One run: starts everything, watches it, and gives the verdict.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::barrier::Position;
use crate::cache::Cache;
use crate::cli::Options;
use crate::folder::Folder;
use crate::guest::Guest;
use crate::job::Job;
use crate::junit::Case;
use crate::machine::Machine;
use crate::network::{self, Emulator};
use crate::outputs::Outputs;
use crate::process::{Interruption, POLL_INTERVAL};
use crate::relay::Relay;
use crate::run_folder::RunFolder;
use crate::verdict::{BROKEN_LAB, Failure, TIMED_OUT, Verdict};

pub fn run(
    options: &Options,
    job: &Job,
    outputs: &Outputs,
    cases: &mut Vec<Case>,
) -> Result<Verdict> {
    let Outputs { logs, share, .. } = outputs;
    let machine = Machine::prepare(&Cache::open()?, options, job, share.as_ref())?;
    let interruption = Interruption::watch()?;
    let run = RunFolder::create(options, job, share.as_ref())?;
    machine.write_images(&run)?;
    eprintln!("wasmnic-lab: logs are in {}", logs.path().display());

    let (mut emulator, nics) = if options.soft_roce {
        (None, network::soft_roce_nics(options.guests)?)
    } else {
        let (mut emulator, nics) = Emulator::start(options, run.path(), logs)?;
        while !emulator.is_listening()? {
            if let Some(status) = interruption.exit_status() {
                return Ok(Verdict::Interrupted { status });
            }
            sleep(POLL_INTERVAL);
        }
        (Some(emulator), nics)
    };
    let script_folder = job.script().and_then(|script| script.folder.as_deref());
    let relay = Relay {
        program: emulator.as_ref().map(|emulator| emulator.program().into()),
        run_folder: run.path(),
        outputs,
        script_folder: script_folder.map(Folder::open).transpose()?,
    };
    let guests =
        (0..).zip(&nics).map(|(index, nic)| Guest::boot(&machine, &run, logs, index, nic, job));
    let mut guests = guests.collect::<Result<Vec<_>>>()?;

    let has_timeout = matches!(job, Job::Script(_)) && options.gdb.is_none();
    let deadline =
        has_timeout.then(|| Instant::now() + Duration::from_secs(options.timeout.into()));
    let mut verdict = loop {
        if let Some(status) = interruption.exit_status() {
            break Verdict::Interrupted { status };
        }
        emulator.as_mut().map_or(Ok(()), Emulator::check_running)?;
        guests.iter_mut().try_for_each(|guest| guest.poll(&relay, cases))?;
        if let Some(verdict) = judge(&guests, deadline) {
            break verdict;
        }
        let positions = Vec::from_iter(guests.iter().map(|guest| Position::of(&guest.progress)));
        guests.iter_mut().try_for_each(|guest| guest.reply(&positions))?;
        sleep(POLL_INTERVAL);
    };

    let mut errors = Vec::from_iter(guests.iter_mut().filter_map(|guest| guest.stop(cases).err()));
    if let (Verdict::Passed, Some(failure)) = (&verdict, late_failure(&guests)) {
        verdict.add(failure);
    }
    match emulator.as_mut().map_or(Ok(None), Emulator::stop) {
        Ok(failure) => failure.into_iter().for_each(|failure| verdict.add(failure)),
        Err(error) => errors.push(error),
    }
    errors.extend(outputs.check_recordings_exist().err());
    errors.into_iter().for_each(|error| verdict.add(error.into()));

    if let Verdict::Failed(Failure { status, .. }) = verdict {
        emulator.iter().for_each(Emulator::show_log);
        guests.iter().filter(|guest| is_suspect(guest, status)).for_each(Guest::show_logs);
    }
    Ok(verdict)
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

/// What did not end the run, and still fails it.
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
