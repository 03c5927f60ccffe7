//! Fails each firmware command of the driver's probe in turn. `guest/bin/sweep-probe` runs the
//! cases, and this boots a new guest after each finding.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tabwriter::TabWriter;

use crate::cli::Options;
use crate::config::Config;
use crate::job::{Job, Script};
use crate::junit::{self, Outcome};
use crate::outputs::Outputs;
use crate::report::{self, Report};
use crate::verdict::{BROKEN_LAB, Failure, TIMED_OUT, Verdict};
use crate::{lab, logs};

/// Few enough for the run's timeout to mean a hang.
const CASES_PER_BOOT: usize = 12;

/// The exit status when the lab works, and the driver gives it nothing to fail.
const NOTHING_TO_FAIL: u8 = 2;

/// What `sweep-probe` can trace and fail, each with the folder of its trace.
const PROBE: Phase = Phase { name: "probe", folder: "baseline" };
const REMOVAL: Phase = Phase { name: "removal", folder: "baseline-removal" };

/// Starts the name of the folder of each further boot.
const BOOT_PREFIX: &str = "from-";

#[derive(Clone, Copy)]
struct Phase {
    name: &'static str,
    folder: &'static str,
}

impl Phase {
    fn trace(self) -> String {
        format!("{}.jsonl", self.name)
    }
}

#[derive(Deserialize)]
struct TraceLine {
    event: String,
    name: Option<String>,
}

struct Case {
    phase: Phase,
    command: String,
    nth: u32,
    is_last_use: bool,
    result: Option<CaseResult>,
}

struct CaseResult {
    outcome: Outcome,
    /// What became of the probe.
    probe: String,
    findings: String,
}

impl Case {
    fn name(&self) -> String {
        format!("{}:{}", self.command, self.nth)
    }

    fn add_finding(&mut self, finding: &str) {
        let probe = self.result.take().map_or("-".into(), |result| result.probe);
        self.result =
            Some(CaseResult { outcome: Outcome::Failed, probe, findings: finding.into() });
    }

    fn has(&self, outcome: Outcome) -> bool {
        self.result.as_ref().is_some_and(|result| result.outcome == outcome)
    }
}

struct Sweep<'a> {
    options: &'a Options,
    outputs: &'a Outputs,
}

pub fn run(
    options: &Options,
    all: bool,
    only: &[String],
    outputs: &Outputs,
    reported: &mut Vec<junit::Case>,
) -> Result<Verdict> {
    let sweep = Sweep { options, outputs };
    let only = Vec::from_iter(only.iter().map(|name| name.to_uppercase().replace('-', "_")));
    let mut cases = match sweep.find_cases(&only)? {
        Ok(cases) => cases,
        Err(verdict) => return Ok(verdict),
    };
    cases.retain(|case| all || case.nth == 1 || case.is_last_use);

    let ending = sweep.run_cases(&mut cases);
    cases.retain(|case| case.result.is_some());
    reported.extend(cases.iter().filter_map(as_junit));
    sweep.show(&cases)?;
    let found = cases.iter().filter(|case| case.has(Outcome::Failed)).count();
    Ok(match ending? {
        Verdict::Passed if found > 0 => {
            Verdict::Failed(Failure::finding(format!("the sweep has findings: {found}")))
        }
        Verdict::Passed if !cases.iter().any(|case| case.has(Outcome::Passed)) => {
            nothing_to_fail("no case reached its command".into())
        }
        verdict => verdict,
    })
}

impl Sweep<'_> {
    /// Gives the verdict instead, if there is no good run to start from.
    fn find_cases(&self, only: &[String]) -> Result<Result<Vec<Case>, Verdict>> {
        let (mut cases, mut wanted) = (Vec::new(), only.to_vec());
        for phase in [PROBE, REMOVAL] {
            // The checker's reports are left for the cases to find.
            let options = Options { strict: false, ..self.options.clone() };
            let words = [&["trace".into(), phase.name.into()], &wanted[..]].concat();
            match self.boot(options, phase.folder, &words).verdict {
                Verdict::Passed => {}
                Verdict::Failed(Failure { status, reason }) => {
                    let reason = format!("cannot trace a good {}: {reason}", phase.name);
                    return Ok(Err(Verdict::Failed(Failure { status, reason })));
                }
                interrupted => return Ok(Err(interrupted)),
            }
            let trace = self.outputs.logs.path().join(phase.folder).join(phase.trace());
            let uses = read_uses(&trace, phase)?.into_iter();
            cases.extend(uses.filter(|case| only.is_empty() || wanted.contains(&case.command)));
            wanted.retain(|name| !cases.iter().any(|case| case.command == *name));
            if wanted.is_empty() {
                return Ok(Ok(cases));
            }
        }
        let unused = wanted.join(" or ");
        Ok(Err(nothing_to_fail(format!(
            "neither the driver's probe nor its removal uses {unused}"
        ))))
    }

    /// Passes once every case has a result.
    fn run_cases(&self, cases: &mut [Case]) -> Result<Verdict> {
        while let Some(first) = cases.iter().position(|case| case.result.is_none()) {
            eprintln!("wasmnic-lab: {first} of {} cases are done", cases.len());
            let end = cases.len().min(first + CASES_PER_BOOT);
            let batch = &mut cases[first..end];
            let words = batch.iter().flat_map(|case| [case.phase.name.into(), case.name()]);
            let words = Vec::from_iter(["fail".into()].into_iter().chain(words));
            let folder = format!("{BOOT_PREFIX}{}-{}", batch[0].command, batch[0].nth);
            let report = self.boot(self.options.clone(), &folder, &words);

            for case in batch.iter_mut() {
                let line = report.cases.iter().find(|line| line.name == case.name());
                case.result = line.map(read_result);
            }
            let done = batch.iter().take_while(|case| case.result.is_some()).count();
            let has_finding = batch[..done].iter().any(|case| case.has(Outcome::Failed));
            match report.verdict {
                Verdict::Passed => ensure!(done > 0, "the guest ran no case"),
                Verdict::Failed(Failure { status, reason }) if status != BROKEN_LAB => match done {
                    _ if has_finding => {}
                    // The earlier cases took some of the time, so this one gets a boot of its own.
                    1.. if status == TIMED_OUT && done < batch.len() => {}
                    _ => batch[done.min(batch.len() - 1)].add_finding(&reason),
                },
                ending => return Ok(ending),
            }
        }
        Ok(Verdict::Passed)
    }

    fn boot(&self, options: Options, folder: &str, words: &[String]) -> Report {
        let out = Some(self.outputs.logs.path().join(folder));
        let options = Options { out, junit: None, ..options };
        report::produce(&options, &[], |outputs, cases| {
            let words = ["sweep-probe"].into_iter().chain(words.iter().map(String::as_str));
            lab::run(&options, &Job::Script(Script::in_guest(words, None)?), outputs, cases)
        })
    }

    /// Prints the table, and writes a config for each finding.
    fn show(&self, cases: &[Case]) -> Result<()> {
        let mut table = TabWriter::new(io::stdout());
        writeln!(table, "COMMAND\tUSE\tPROBE\tCONFIG\tFINDINGS")?;
        let mut configs = Vec::new();
        for case @ Case { command, nth, .. } in cases {
            let Some(CaseResult { outcome, probe, findings }) = &case.result else { continue };
            let mut name = String::new();
            if *outcome == Outcome::Failed {
                name = format!("{command}-{nth}.toml");
                configs.push((case, name.clone()));
            }
            writeln!(table, "{command}\t{nth}\t{probe}\t{name}\t{findings}")?;
        }
        let (count, found, folder) =
            (cases.len(), configs.len(), self.outputs.logs.path().display());
        writeln!(
            table,
            "\n{count} cases, {found} with findings; configs and logs are in {folder}"
        )?;
        table.flush()?;
        configs.into_iter().try_for_each(|(case, name)| {
            self.write_config(case, &name).with_context(|| format!("cannot write {name}"))
        })
    }

    fn write_config(&self, case: &Case, name: &str) -> Result<()> {
        let config = self.options.config.as_deref().map(Config::read).transpose()?;
        let text = config.unwrap_or_else(Config::of_one_nic).failing(&case.command, case.nth)?;
        let mut file = fs::File::create_new(self.outputs.logs.path().join(name))?;
        Ok(file.write_all(text.as_bytes())?)
    }
}

fn nothing_to_fail(reason: String) -> Verdict {
    Verdict::Failed(Failure { status: NOTHING_TO_FAIL, reason })
}

fn read_uses(trace: &Path, phase: Phase) -> Result<Vec<Case>> {
    let mut uses = HashMap::<String, u32>::new();
    let mut cases = Vec::new();
    for line in fs::read_to_string(trace)?.lines() {
        let line: TraceLine =
            serde_json::from_str(line).context("cannot read the driver's trace")?;
        let Some(command) = line.name.filter(|name| line.event == "command" && name != "unknown")
        else {
            continue;
        };
        ensure!(is_command(&command), "the driver's trace has the command {command:?}");
        let nth = *uses.entry(command.clone()).and_modify(|count| *count += 1).or_insert(1);
        cases.push(Case { phase, command, nth, is_last_use: false, result: None });
    }
    cases.iter_mut().for_each(|case| case.is_last_use = case.nth == uses[&case.command]);
    Ok(cases)
}

/// Its name becomes that of a file.
fn is_command(name: &str) -> bool {
    !name.is_empty()
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

fn read_result(line: &junit::Case) -> CaseResult {
    let (probe, findings) = line.message.split_once(' ').unwrap_or((&line.message, ""));
    let findings = findings.trim_end_matches(';').into();
    CaseResult { outcome: line.outcome, probe: probe.into(), findings }
}

fn as_junit(case: &Case) -> Option<junit::Case> {
    let CaseResult { outcome, probe, findings } = case.result.as_ref()?;
    let message = if findings.is_empty() { probe } else { findings }.clone();
    Some(junit::Case {
        class: case.phase.name.into(),
        name: case.name(),
        outcome: *outcome,
        message,
    })
}

/// Removes the configs, logs and traces of an earlier sweep, and nothing else.
pub fn clear_earlier(outputs: &Outputs) -> Result<()> {
    let is_case = |name: &str| {
        name.split_once('-')
            .is_some_and(|(command, nth)| is_command(command) && nth.parse::<u32>().is_ok())
    };
    for entry in fs::read_dir(outputs.logs.path())? {
        let entry = entry?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let is_boot = [PROBE.folder, REMOVAL.folder].contains(&&*name)
            || name.strip_prefix(BOOT_PREFIX).is_some_and(is_case);
        let is_config = name.strip_suffix(".toml").is_some_and(is_case);
        let kind = entry.file_type()?;
        if is_boot && kind.is_dir() {
            let names = logs::all_names().chain([PROBE.trace(), REMOVAL.trace()]);
            let mut files =
                names.map(|name| path.join(name)).filter(|it| it.symlink_metadata().is_ok());
            files.try_for_each(fs::remove_file)?;
            // It stays if it holds something of the user's.
            let _ = fs::remove_dir(&path);
        } else if outputs.claims.check_free(&path).is_ok() {
            let has_rule = || fs::read_to_string(&path).is_ok_and(|it| it.contains("fail-command"));
            let is_link = (is_boot || is_config) && kind.is_symlink();
            if is_link || (is_config && kind.is_file() && has_rule()) {
                fs::remove_file(&path)?;
            }
        }
    }
    Ok(())
}
