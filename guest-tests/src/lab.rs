//! One run: starts everything, watches it, and gives the verdict.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cache::Cache;
use crate::cli::Options;
use crate::guest::{Guest, State};
use crate::junit::{self, Case, Outcome};
use crate::machine::Machine;
use crate::network::{self, Emulator};
use crate::process::{Interruption, POLL_INTERVAL};
use crate::run_folder::{Job, RunFolder};
use crate::{logs, relay};

const GUEST_FAULT: u8 = 1;

/// As timeout(1) has it.
const TIMED_OUT: u8 = 124;

#[derive(PartialEq)]
pub enum Verdict {
    Passed,
    Failed { status: u8, reason: String },
    Interrupted { status: u8 },
}

impl Verdict {
    pub fn status(&self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed { status, .. } | Self::Interrupted { status } => *status,
        }
    }
}

pub fn run(cache: &Cache, options: &Options, job: &Job) -> Result<Verdict> {
    let machine = Machine::prepare(cache, options, job)?;
    let interruption = Interruption::watch()?;
    let run = RunFolder::create(options, job)?;
    machine.write_images(&run)?;
    let logs = logs::create_folder(options.out.as_deref())?;
    eprintln!("wasmnic-lab: logs are in {}", logs.display());

    let (mut emulator, nics) = if options.soft_roce {
        (None, network::soft_roce_nics(options.guests)?)
    } else {
        let (mut emulator, nics) = Emulator::start(options, run.path(), &logs)?;
        while !emulator.is_listening()? {
            if let Some(status) = interruption.exit_status() {
                return Ok(Verdict::Interrupted { status });
            }
            sleep(POLL_INTERVAL);
        }
        (Some(emulator), nics)
    };
    let mut guests = (0..)
        .zip(&nics)
        .map(|(index, nic)| {
            Guest::boot(&machine, &run, &logs, index, nic, job.is_interactive(index))
        })
        .collect::<Result<Vec<_>>>()?;

    let stream = matches!(job, Job::Script(_));
    let timeout =
        (stream && options.gdb.is_none()).then(|| Duration::from_secs(options.timeout.into()));
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    let mut verdict = loop {
        if let Some(status) = interruption.exit_status() {
            break Verdict::Interrupted { status };
        }
        emulator.as_mut().map_or(Ok(()), Emulator::check_running)?;
        relay::answer_requests(emulator.as_ref().map(Emulator::program), &run, &logs)?;
        guests.iter_mut().try_for_each(|guest| guest.poll(&run, stream))?;
        if let Some(verdict) = judge(&guests, deadline) {
            break verdict;
        }
        sleep(POLL_INTERVAL);
    };

    for guest in &mut guests {
        guest.stop()?;
        guest.flush()?;
    }
    let has_reports = emulator.as_mut().map_or(Ok(false), Emulator::stop)?;
    if has_reports && verdict == Verdict::Passed {
        verdict = Verdict::Failed {
            status: GUEST_FAULT,
            reason: "the driver checker has reports".into(),
        };
    }
    let mut whole = Case {
        class: "lab".into(),
        name: "run".into(),
        outcome: Outcome::Passed,
        message: String::new(),
    };
    if let Verdict::Failed { status, reason } = &verdict {
        emulator.iter().for_each(Emulator::show_log);
        for guest in guests.iter().filter(|guest| is_suspect(guest, *status)) {
            guest.show_console();
            if !stream && !guest.interactive {
                guest.show_output();
            }
        }
        eprintln!("wasmnic-lab: {reason}; logs are in {}", logs.display());
        (whole.outcome, whole.message) = (Outcome::Failed, reason.clone());
    }
    if let Some(path) =
        options.junit.as_ref().filter(|_| !matches!(verdict, Verdict::Interrupted { .. }))
    {
        junit::write(
            path,
            &Vec::from_iter(guests.into_iter().flat_map(|it| it.cases).chain([whole])),
        )?;
    }
    Ok(verdict)
}

/// The first failure ends a run, except that a script may go on after a kernel warning.
/// A prompt lasts until its own guest ends.
fn judge(guests: &[Guest], deadline: Option<Instant>) -> Option<Verdict> {
    let deciding = if guests[0].interactive { &guests[..1] } else { guests };
    let failed = |status, guest: &Guest, what: &str| {
        let reason = format!("guest {} {what}", guest.index);
        Verdict::Failed { status, reason }
    };

    let failure = deciding.iter().find_map(|guest| match guest.state {
        State::Running | State::Finished { status: 0 } => None,
        State::Finished { status } => Some(failed(status, guest, &format!("exited with {status}"))),
        State::Panicked => Some(failed(GUEST_FAULT, guest, "had a kernel panic")),
        State::PoweredOff => Some(failed(GUEST_FAULT, guest, "powered off")),
    });
    if failure.is_some() {
        return failure;
    }
    if let Some(guest) = deciding.iter().find(|guest| guest.state == State::Running) {
        let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
        return is_late.then(|| failed(TIMED_OUT, guest, "timed out"));
    }
    Some(match guests.iter().find(|guest| guest.warned) {
        Some(guest) => failed(GUEST_FAULT, guest, "had a kernel warning"),
        None => Verdict::Passed,
    })
}

fn is_suspect(guest: &Guest, run_status: u8) -> bool {
    match guest.state {
        _ if guest.warned => true,
        State::Running => run_status == TIMED_OUT,
        State::Finished { status } => status != 0,
        State::Panicked | State::PoweredOff => true,
    }
}
