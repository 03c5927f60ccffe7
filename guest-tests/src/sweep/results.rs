//! What has become of each case: in a file as it comes, and at the end in a table.

use std::fs::{self, File};
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tabwriter::TabWriter;

use super::plan::{Case, is_word};
use crate::junit::{self, Outcome};
use crate::outputs::Outputs;

const FILE: &str = "sweep-results.jsonl";
const OPENING: &str = "\"wasmnic-lab sweep";

/// What became of the workload.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Succeeds,
    Fails,
    /// It was ended. A program may wait for ever for what a fault has taken, so that is no finding.
    Stuck,
    Unreached,
    /// The device does not have this fault.
    Refused,
}

#[derive(Deserialize, Serialize)]
pub struct Trial {
    pub ending: Ending,
    /// The finding, or why the device has refused.
    pub remark: Option<String>,
    /// What the consoles showed in a case with a finding.
    pub console: String,
}

#[derive(Deserialize, Serialize)]
pub struct Entry {
    pub workload: String,
    pub rule: String,
    #[serde(flatten)]
    pub trial: Trial,
    /// Whether new guests had the same finding. Only the first case with each is tried again.
    pub repeats: Option<bool>,
    /// The name of the config that has this rule, for a finding in the probe.
    pub config: Option<String>,
}

pub struct Results {
    file: File,
    pub entries: Vec<Entry>,
}

impl Trial {
    pub fn of(ending: Ending, remark: Option<String>) -> Self {
        Self { ending, remark, console: String::new() }
    }

    pub fn finding(&self) -> Option<&str> {
        self.remark.as_deref().filter(|_| self.ending != Ending::Refused)
    }

    pub fn outcome(&self) -> Outcome {
        match self.ending {
            _ if self.finding().is_some() => Outcome::Failed,
            Ending::Unreached | Ending::Refused => Outcome::Skipped,
            _ => Outcome::Passed,
        }
    }

    pub fn ending_name(&self) -> String {
        format!("{:?}", self.ending).to_lowercase()
    }
}

impl Results {
    /// Removes what an earlier sweep has left, or with `resumes` takes it over. `settings` is the
    /// command line, as far as results depend on it.
    pub fn open(outputs: &Outputs, settings: &str, resumes: bool) -> Result<Self> {
        let (logs, heading) = (&outputs.logs, serde_json::to_string(settings)?);
        let path = logs.path().join(FILE);
        let earlier = if path.exists() { fs::read_to_string(&path)? } else { String::new() };
        ensure!(
            earlier.is_empty() || earlier.starts_with(OPENING),
            "{} is not that of a sweep",
            path.display()
        );
        let mut lines = earlier.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let earlier_heading = lines.next().map(str::trim_end);
        let entries = lines.map(serde_json::from_str).collect::<Result<Vec<Entry>, _>>();
        let mut entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
        if let Some(other) = earlier_heading.filter(|&it| resumes && it != heading) {
            anyhow::bail!("--resume needs the same options as before, which were {other}");
        }
        if !resumes {
            for name in entries.drain(..).filter_map(|entry| entry.config) {
                let is_ours =
                    name.strip_suffix(".toml").is_some_and(|it| it.split('-').all(is_word));
                if is_ours && outputs.claims.check_free(&logs.path().join(&name)).is_ok() {
                    logs.remove(name.as_ref())?;
                }
            }
        }
        let mut results = Self { file: logs.replace(FILE.as_ref())?, entries: Vec::new() };
        writeln!(results.file, "{heading}")?;
        entries.into_iter().try_for_each(|entry| results.add(entry))?;
        Ok(results)
    }

    pub fn add(&mut self, entry: Entry) -> Result<()> {
        let line = serde_json::to_string(&entry)? + "\n";
        self.entries.push(entry);
        self.file.write_all(line.as_bytes()).with_context(|| format!("cannot write {FILE}"))
    }

    pub fn has(&self, workload: &str, case: &Case) -> bool {
        self.entries.iter().any(|entry| entry.workload == workload && entry.rule == case.0)
    }

    pub fn with_finding(&self, finding: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.trial.finding() == Some(finding))
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.entries.iter().filter(|entry| entry.trial.outcome() == outcome).count()
    }

    pub fn as_junit(&self) -> impl Iterator<Item = junit::Case> {
        self.entries.iter().map(|Entry { workload, rule, trial, .. }| junit::Case {
            class: workload.clone(),
            name: rule.clone(),
            outcome: trial.outcome(),
            message: trial.remark.clone().unwrap_or_else(|| trial.ending_name()),
        })
    }

    /// Prints the cases, and then each finding once, with its reproducer and other details.
    pub fn show(&self, details: impl Fn(&Entry) -> Result<String>) -> Result<()> {
        let mut table = TabWriter::new(io::stdout());
        writeln!(table, "FAULT\tWORKLOAD\tCONFIG\tFINDING")?;
        for Entry { rule, trial, config, .. } in &self.entries {
            let (config, finding) =
                (config.as_deref().unwrap_or(""), trial.finding().unwrap_or(""));
            writeln!(table, "{rule}\t{}\t{config}\t{finding}", trial.ending_name())?;
        }
        for first in self.entries.iter().filter(|entry| entry.repeats.is_some()) {
            let finding = first.trial.finding().unwrap_or_default();
            let check = if first.repeats == Some(true) { "repeats" } else { "did not repeat" };
            let count = self.with_finding(finding).count();
            writeln!(
                table,
                "\n{finding}\n  Cases: {count}. It {check} with:\n  {}",
                details(first)?
            )?;
        }
        let (count, found) = (self.entries.len(), self.count(Outcome::Failed));
        writeln!(table, "\n{count} cases, {found} with findings")?;
        Ok(table.flush()?)
    }
}
