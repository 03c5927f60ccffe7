//! The kept guests of a sweep, and what is done in them for one case. `guest/bin/sweep-step` is
//! the guest's half.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{error, fmt, fs};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::finding;
use super::plan::Case;
use super::results::{Ending, Trial};
use super::workload::{Start, Workload};
use crate::job::Task;
use crate::lab::{Lab, Limits};
use crate::logs;
use crate::verdict::{BROKEN_LAB, Failure, TIMED_OUT, Verdict};

/// More than `sweep-step` waits for the driver.
const SECONDS_FOR_A_STEP: u32 = 300;
/// More than mlx5 waits for a command.
const TIME_TO_STOP: Duration = Duration::from_secs(70);

const TRACE: &str = "sweep-trace.jsonl";

/// Ends a sweep for another cause than a broken lab.
#[derive(Debug)]
pub enum Stop {
    Interrupted { status: u8 },
    NoGoodRun { status: u8, reason: String },
}

pub struct Rig<'a> {
    lab: Lab<'a>,
    guests: u8,
    /// For a boot, and for a good run.
    timeout: u32,
    nic: String,
    is_bound: bool,
    /// The objects that the device has without a driver, such as fixed rings.
    fixtures: Vec<Object>,
}

#[derive(Deserialize, PartialEq)]
struct Object {
    kind: String,
    number: Value,
}

pub struct GoodRun {
    pub trace: String,
    /// After this a faulted run counts as stuck.
    pub patience: u32,
}

impl<'a> Rig<'a> {
    pub fn new(lab: Lab<'a>, guests: u8, timeout: u32) -> Self {
        Self { lab, guests, timeout, nic: String::new(), is_bound: true, fixtures: Vec::new() }
    }

    pub fn into_lab(self) -> Lab<'a> {
        self.lab
    }

    /// Also has the device check the names of the commands.
    pub fn start(&mut self, commands: &[String]) -> Result<()> {
        self.await_guests()?;
        let nics: Vec<Value> = self.ask(&["nics"])?;
        self.nic =
            nics.first().and_then(|nic| nic["name"].as_str()).context("there is no NIC")?.into();
        for command in commands {
            let id = self.add_fault(&Case(format!("effect=fail-command command={command}")))?;
            self.lab.control(&["remove-fault", &id.to_string()])?;
        }
        Ok(())
    }

    pub fn trace(&mut self, workload: &Workload) -> Result<GoodRun> {
        self.prepare(workload)?;
        let (file, source) = (self.lab.logs().path().join(TRACE), format!("source={}", self.nic));
        self.lab.control(&[
            "start-trace",
            &file.to_string_lossy(),
            "event=command,request",
            &source,
        ])?;
        let start = Instant::now();
        let failure = self.run_workload(workload, self.timeout)?;
        let patience = 3 * start.elapsed().as_secs() as u32 + 15;
        self.lab.control(&["stop-trace"])?;
        self.expect_good(failure, &format!("a good run of {}", workload.name))?;
        // So that each case starts from a fresh probe, as this run did.
        self.set_bound(false)?;
        self.fixtures = self.objects()?;
        Ok(GoodRun { trace: fs::read_to_string(file)?, patience })
    }

    pub fn try_case(&mut self, workload: &Workload, case: &Case, patience: u32) -> Result<Trial> {
        self.prepare(workload)?;
        let (earlier_logs, earlier_reports) = (self.consoles()?, self.reports()?.len());
        let id = match self.add_fault(case) {
            Ok(id) => id,
            Err(refusal) => {
                self.lab.check_emulator()?;
                return Ok(Trial::of(Ending::Refused, Some(format!("{refusal:#}"))));
            }
        };
        // A late answer matters most if another object gets the number in the meantime.
        // Not every device has that effect.
        let is_late = case.value("effect") == Some("late-command");
        let reuse = Case("effect=reuse-number command=any".into());
        let companion = is_late.then(|| self.add_fault(&reuse).ok()).flatten();
        let failure = self.run_workload(workload, patience)?;
        let rules: Vec<Value> = self.ask(&["faults"])?;
        for id in companion.into_iter().chain([id]) {
            self.lab.control(&["remove-fault", &id.to_string()])?;
        }
        let ending = match &failure {
            _ if rules.iter().any(|rule| rule["id"] == id && rule["hits"] == 0) => {
                Ending::Unreached
            }
            None => Ending::Succeeds,
            Some(Failure { status: TIMED_OUT, .. }) => Ending::Stuck,
            Some(_) => Ending::Fails,
        };

        let complaint = match self.lab.are_guests_fit() {
            true => self.examine(workload, case, earlier_reports)?,
            false => Some(failure.map_or("a kernel warning".into(), |failure| failure.reason)),
        };
        let mut trial = Trial::of(ending, complaint);
        if trial.remark.is_some() {
            // Stopping them completes their logs.
            self.lab.discard_guests()?;
            let news = self.consoles()?.into_iter().zip(earlier_logs);
            trial.console =
                news.map(|(all, old)| all.get(old.len()..).unwrap_or("").to_owned()).collect();
            trial.remark =
                finding::in_console(&trial.console).map(|it| it.to_string()).or(trial.remark);
        }
        Ok(trial)
    }

    /// Uses the device, unloads its driver, and probes again. Returns the first thing that is wrong.
    fn examine(
        &mut self,
        workload: &Workload,
        case: &Case,
        reports: usize,
    ) -> Result<Option<String>> {
        let ends_up = workload.start() == Start::Up;
        let steps: &[_] = if ends_up { &["use", "bind"] } else { &["use", "bind", "unbind"] };
        let mut reports = reports;
        for &step in steps {
            if let Some(failure) = self.step(step)? {
                let is_plain = step == "bind" && self.lab.are_guests_fit();
                return Ok(Some(if is_plain {
                    "the next probe fails".into()
                } else {
                    failure.reason
                }));
            }
            if step == "use" && !case.lets_driver_clean_up() {
                reports = self.reports()?.len();
            } else if step == "use"
                && let Some(Object { kind, .. }) =
                    self.objects()?.iter().find(|it| !self.fixtures.contains(it))
            {
                return Ok(Some(format!("objects are left behind, such as a {kind}")));
            }
        }
        self.is_bound = ends_up;
        Ok(self
            .reports()?
            .get(reports)
            .and_then(|report| report["message"].as_str())
            .map(Into::into))
    }

    fn prepare(&mut self, workload: &Workload) -> Result<()> {
        if self.lab.replace_unfit_guests()? {
            self.await_guests()?;
        }
        if self.is_bound != (workload.start() == Start::Up) {
            self.set_bound(!self.is_bound)?;
        }
        if workload.start() == Start::Probed {
            let failure = self.step("probe")?;
            self.is_bound = true;
            self.expect_good(failure, "a good probe")?;
        }
        Ok(())
    }

    fn set_bound(&mut self, is_bound: bool) -> Result<()> {
        let failure = self.step(if is_bound { "bind" } else { "unbind" })?;
        self.is_bound = is_bound;
        self.expect_good(failure, "the driver ready")
    }

    fn await_guests(&mut self) -> Result<()> {
        let failure = self.watch(self.timeout)?;
        self.is_bound = true;
        self.expect_good(failure, "a good probe")
    }

    fn expect_good(&self, failure: Option<Failure>, what: &str) -> Result<()> {
        let Some(failure) = failure else { return Ok(()) };
        self.lab.show_logs(&Verdict::Failed(failure.clone()));
        let reason = format!("cannot get {what}: {}", failure.reason);
        bail!(Stop::NoGoodRun { status: failure.status, reason })
    }

    fn run_workload(&mut self, workload: &Workload, timeout: u32) -> Result<Option<Failure>> {
        self.run(&Task { command_line: workload.script.command_line.clone(), guest: None, timeout })
    }

    fn step(&mut self, name: &str) -> Result<Option<Failure>> {
        let command_line = format!("sweep-step {name}");
        match self.run(&Task { command_line, guest: Some(0), timeout: SECONDS_FOR_A_STEP })? {
            Some(Failure { status: BROKEN_LAB, reason }) => bail!("`sweep-step {name}`: {reason}"),
            failure => Ok(failure),
        }
    }

    fn run(&mut self, task: &Task) -> Result<Option<Failure>> {
        self.lab.start_script(task)?;
        let failure = self.watch(task.timeout)?;
        if failure.is_some() {
            self.lab.stop_script(TIME_TO_STOP, &mut Vec::new())?;
        }
        Ok(failure)
    }

    fn watch(&mut self, seconds: u32) -> Result<Option<Failure>> {
        let limits = Limits { seconds: Some(seconds), caller: None };
        let mut verdict = self.lab.watch(limits, &mut Vec::new())?;
        self.lab.add_late_failure(&mut verdict);
        match verdict {
            Verdict::Passed => Ok(None),
            Verdict::Failed(failure) => Ok(Some(failure)),
            Verdict::Interrupted { status } => bail!(Stop::Interrupted { status }),
        }
    }

    fn add_fault(&self, case: &Case) -> Result<u64> {
        let nic = format!("nic={}", self.nic);
        let words = ["add-fault", "--", &nic].into_iter().chain(case.0.split_whitespace());
        let added: Vec<Value> = self.ask(&Vec::from_iter(words))?;
        added.first().and_then(|it| it["id"].as_u64()).context("wasmnic gave the rule no id")
    }

    fn objects(&self) -> Result<Vec<Object>> {
        self.ask(&["objects", &self.nic])
    }

    fn reports(&self) -> Result<Vec<Value>> {
        self.ask(&["reports"])
    }

    fn ask<Answer: DeserializeOwned>(&self, words: &[&str]) -> Result<Answer> {
        Ok(serde_json::from_str(&self.lab.control(&[&["--json"], words].concat())?)?)
    }

    fn consoles(&self) -> Result<Vec<String>> {
        let path =
            |guest| -> PathBuf { self.lab.logs().path().join(logs::guest_log(guest, "console")) };
        let read = |guest| Ok(String::from_utf8_lossy(&fs::read(path(guest))?).into_owned());
        (0..self.guests).map(read).collect()
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Interrupted { .. } => f.write_str("the sweep was interrupted"),
            Self::NoGoodRun { reason, .. } => f.write_str(reason),
        }
    }
}

impl error::Error for Stop {}
