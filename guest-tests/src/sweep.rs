//! Fails each firmware command of the driver's probe in turn. `guest/bin/sweep-probe` runs the
//! cases, and this boots a new guest after each finding.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tabwriter::TabWriter;

use crate::cache::Cache;
use crate::cli::Options;
use crate::lab::{self, Verdict};
use crate::logs;
use crate::run_folder::{Job, Script};

/// Few enough for the run's timeout to mean a hang.
const CASES_PER_BOOT: usize = 12;

#[derive(Deserialize)]
struct TraceLine {
    event: String,
    name: Option<String>,
}

struct Case {
    command: String,
    nth: usize,
    /// What became of the probe, and then any findings.
    result: Option<String>,
}

impl Case {
    fn argument(&self) -> String {
        format!("{}:{}", self.command, self.nth)
    }

    fn config(&self) -> String {
        let Self { command, nth, .. } = self;
        format!(
            "[[nic]]\nname = \"nic0\"\n\n[[fault]]\nnic = \"nic0\"\neffect = \"fail-command\"\n\
             command = \"{command}\"\nnth = {nth}\n"
        )
    }
}

/// Returns the exit status. Findings are results, and leave it at 0.
pub fn run(cache: &Cache, mut options: Options, all: bool, only: &[String]) -> Result<u8> {
    let folder = logs::create_folder(options.out.as_deref())?;
    (options.guests, options.no_nic_up, options.share) = (1, true, Some(folder.clone()));
    let boot = |name: &str, cases: &[String]| {
        fs::write(folder.join("results"), "")?;
        fs::write(folder.join("current"), "")?;
        let words = ["sweep-probe"].into_iter().chain(cases.iter().map(String::as_str));
        let options = Options { out: Some(folder.join(name)), ..options.clone() };
        lab::run(cache, &options, &Job::Script(Script::in_guest(words, None)?))
    };
    ensure!(
        boot("baseline", &[])? == Verdict::Passed,
        "the driver does not probe even with no fault"
    );
    let mut cases = choose_cases(&folder.join("baseline/probe.jsonl"), all, only)?;

    while let Some(first) = cases.iter().position(|case| case.result.is_none()) {
        eprintln!("wasmnic-lab: {first} of {} cases are done", cases.len());
        let batch = Vec::from_iter(cases[first..].iter().take(CASES_PER_BOOT).map(Case::argument));
        let verdict = boot(&format!("from-{}", batch[0].replace(':', "-")), &batch)?;
        let results = fs::read_to_string(folder.join("results"))?;
        for (case, line) in cases[first..].iter_mut().zip(results.lines()) {
            case.result =
                line.split_once(' ').map(|(_, result)| result.trim_end_matches([' ', ';']).into());
        }
        let current = fs::read_to_string(folder.join("current"))?;
        let unfinished =
            cases.iter_mut().find(|it| it.result.is_none() && it.argument() == current.trim());
        match (verdict, unfinished) {
            (Verdict::Interrupted { status }, _) => return Ok(status),
            (Verdict::Failed { reason, .. }, Some(case)) => {
                case.result = Some(format!("- {reason}"))
            }
            _ => ensure!(!results.is_empty(), "the guest ran no case"),
        }
    }
    print_table(&cases, &folder).map(|()| 0)
}

fn choose_cases(trace: &Path, all: bool, only: &[String]) -> Result<Vec<Case>> {
    let mut uses = HashMap::<String, usize>::new();
    let mut cases = Vec::new();
    for line in fs::read_to_string(trace)?.lines() {
        let line: TraceLine =
            serde_json::from_str(line).context("cannot read the probe's trace")?;
        let Some(command) = line.name.filter(|name| line.event == "command" && name != "unknown")
        else {
            continue;
        };
        let nth = *uses.entry(command.clone()).and_modify(|count| *count += 1).or_insert(1);
        cases.push(Case { command, nth, result: None });
    }
    for name in only {
        ensure!(uses.contains_key(&name.to_uppercase()), "the probe does not use a command {name}");
    }
    cases.retain(|case| {
        (all || case.nth == 1 || case.nth == uses[&case.command])
            && (only.is_empty() || only.iter().any(|name| name.eq_ignore_ascii_case(&case.command)))
    });
    Ok(cases)
}

fn print_table(cases: &[Case], folder: &Path) -> Result<()> {
    let mut table = TabWriter::new(io::stdout());
    writeln!(table, "COMMAND\tUSE\tPROBE\tCONFIG\tFINDINGS")?;
    let mut found = 0;
    for case in cases {
        let result = case.result.as_deref().unwrap_or_default();
        let (probe, findings) = result.split_once(' ').unwrap_or((result, ""));
        let findings = if probe == "hang" { result } else { findings };
        let mut config = String::new();
        if !findings.is_empty() {
            found += 1;
            config = format!("{}-{}.toml", case.command, case.nth);
            fs::write(folder.join(&config), case.config())?;
        }
        writeln!(table, "{}\t{}\t{probe}\t{config}\t{findings}", case.command, case.nth)?;
    }
    writeln!(
        table,
        "\n{} cases, {found} with findings; configs and logs are in {}",
        cases.len(),
        folder.display()
    )?;
    Ok(table.flush()?)
}
