//! A whole sweep, from its options to its verdict.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, ValueEnum};

use super::plan::{self, Case};
use super::results::{Ending, Entry, Results};
use super::rig::{Rig, Stop};
use super::workload::{Choice, Start, Workload};
use super::{lines, reproducer};
use crate::cache::Cache;
use crate::cli::{Fault, Options, SweepOptions};
use crate::config::Config;
use crate::job::Job;
use crate::junit::{self, Outcome};
use crate::kernel::{DebugKernel, KernelChoice};
use crate::lab::Lab;
use crate::outputs::Outputs;
use crate::streams::tell;
use crate::usage;
use crate::verdict::{Failure, Verdict};

/// The exit status when the lab works, and no fault has hit.
const NOTHING_TO_FAIL: u8 = 2;

struct Campaign<'a> {
    options: &'a Options,
    wishes: &'a SweepOptions,
    choice: &'a Choice,
    outputs: &'a Outputs,
    results: Results,
    deadline: Option<Instant>,
}

pub fn run(
    matches: &ArgMatches,
    options: &Options,
    wishes: &SweepOptions,
    choice: &Choice,
    outputs: &Outputs,
    reported: &mut Vec<junit::Case>,
) -> Result<Verdict> {
    let settings = reproducer::settings(matches)?;
    let results = Results::open(outputs, &settings, wishes.resume)?;
    usage::check(matches, options)?;
    let workloads = choice.workloads(options.guests)?;
    let deadline = wishes.budget.map(|it| Instant::now() + Duration::from_secs(it.into()));
    let mut campaign = Campaign { options, wishes, choice, outputs, results, deadline };

    let job = Job::Sweep { folder: workloads[0].folder() };
    let mut rig = Rig::new(Lab::boot(options, &job, outputs)?, options.guests, options.timeout);
    let ending = campaign.work(&mut rig, &workloads);
    let mut lab = rig.into_lab();
    lab.dismiss_guests(&mut Vec::new())?;
    let closing = lab.close(Verdict::Passed, &mut Vec::new());

    let results = &campaign.results;
    reported.extend(results.as_junit());
    let is_debug = matches!(options.kernel[0], KernelChoice::Debug);
    let debug_kernel = is_debug.then(|| DebugKernel::find(&Cache::open()?)).transpose()?;
    results.show(|entry| {
        let mut details = vec![reproducer::of_case(&settings, &entry.workload, &entry.rule)?];
        if let Some(kernel) = &debug_kernel {
            details.extend(lines::of_finding(kernel, &entry.trial.console)?);
        }
        Ok(details.join("\n    "))
    })?;
    let mut verdict = match ending {
        Ok(verdict) => verdict,
        Err(error) => match error.downcast()? {
            Stop::Interrupted { status } => Verdict::Interrupted { status },
            Stop::NoGoodRun { status, reason } => Verdict::Failed(Failure { status, reason }),
        },
    };
    if let Verdict::Failed(failure) = closing {
        verdict.add(failure);
    }
    Ok(verdict)
}

impl Campaign<'_> {
    fn work(&mut self, rig: &mut Rig, workloads: &[Workload]) -> Result<Verdict> {
        rig.start(&self.choice.commands)?;
        let mut unused = self.choice.commands.clone();
        for workload in workloads {
            let good = rig.trace(workload)?;
            let mut steps = plan::read_steps(&good.trace)?;
            let is_named = |step: &plan::Step| unused.iter().any(|it| step.command() == Some(it));
            steps.retain(|step| self.choice.commands.is_empty() || is_named(step));
            steps.retain(|step| self.wishes.all || step.is_first_or_last_use());
            unused.retain(|name| !steps.iter().any(|step| step.command() == Some(name)));
            self.try_cases(rig, workload, &self.cases(&steps), good.patience)?;
            if unused.is_empty() {
                break;
            }
        }
        let found = self.results.count(Outcome::Failed);
        let nothing = |reason| Verdict::Failed(Failure { status: NOTHING_TO_FAIL, reason });
        Ok(if found > 0 {
            Verdict::Failed(Failure::finding(format!("the sweep has findings: {found}")))
        } else if !unused.is_empty() {
            let names = Vec::from_iter(workloads.iter().map(|it| it.name.as_str())).join(" or ");
            nothing(format!("no run of {names} uses {}", unused.join(" or ")))
        } else if self.results.count(Outcome::Passed) == 0 {
            nothing("no fault has hit".into())
        } else {
            Verdict::Passed
        })
    }

    fn cases(&self, steps: &[plan::Step]) -> Vec<Case> {
        if let Some(rule) = &self.wishes.case {
            return vec![Case(rule.clone())];
        }
        let faults = match (&self.wishes.faults[..], &self.choice.workload) {
            ([], None) => &[Fault::Fail],
            ([], Some(_)) => Fault::value_variants(),
            (chosen, _) => chosen,
        };
        let cases =
            faults.iter().flat_map(|&fault| steps.iter().flat_map(move |it| it.cases(fault)));
        cases.filter(|case| self.wishes.shard.is_none_or(|shard| case.is_in_shard(shard))).collect()
    }

    fn try_cases(
        &mut self,
        rig: &mut Rig,
        workload: &Workload,
        cases: &[Case],
        patience: u32,
    ) -> Result<()> {
        for (done, case) in cases.iter().enumerate() {
            if self.results.has(&workload.name, case) {
                continue;
            }
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                tell(format!(
                    "wasmnic-lab: the budget is spent after {done} of {} cases",
                    cases.len()
                ));
                break;
            }
            let trial = rig.try_case(workload, case, patience)?;
            let is_refused = trial.ending == Ending::Refused && self.wishes.case.is_some();
            ensure!(!is_refused, "{}", trial.remark.unwrap_or_default());
            let outcome =
                trial.finding().map_or(trial.ending_name(), |it| format!("FINDING: {it}"));
            tell(format!("wasmnic-lab: {} of {}: {}: {outcome}", done + 1, cases.len(), case.0));

            let (mut repeats, mut config) = (None, None);
            if let Some(finding) = trial.finding() {
                if self.results.with_finding(finding).next().is_none() {
                    repeats = Some(
                        self.wishes.case.is_some()
                            || rig.try_case(workload, case, patience)?.finding() == Some(finding),
                    );
                }
                config = self.write_config(workload, case)?;
            }
            let (workload, rule) = (workload.name.clone(), case.0.clone());
            self.results.add(Entry { workload, rule, trial, repeats, config })?;
        }
        Ok(())
    }

    /// A probe needs no script to repeat it, only the rule in the config.
    fn write_config(&self, workload: &Workload, case: &Case) -> Result<Option<String>> {
        let is_plain =
            workload.start() == Start::Unbound && case.value("effect") == Some("fail-command");
        let (Some(command), Some(nth)) =
            (case.value("command").filter(|_| is_plain), case.value("nth"))
        else {
            return Ok(None);
        };
        let (name, nth) = (format!("{command}-{nth}.toml"), nth.parse()?);
        let config = self.options.config.as_deref().map(Config::read).transpose()?;
        let text = config.unwrap_or_else(Config::of_one_nic).failing(command, nth)?;
        let written = File::create_new(self.outputs.logs.path().join(&name))
            .and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {name}"))?;
        Ok(Some(name))
    }
}
