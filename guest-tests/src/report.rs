//! Gives every run one result, however it ends, and makes the JUnit file agree with it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::cli::Options;
use crate::folder::Folder;
use crate::junit::{Case, Outcome};
use crate::outputs::{Claims, JunitFile, Outputs};
use crate::streams::tell;
use crate::verdict::{Failure, Verdict};

/// `work` adds the cases as it learns of them. `inputs` are as for [`Claims::new`].
pub fn produce(
    options: &Options,
    inputs: &[&Path],
    work: impl FnOnce(&Outputs, &mut Vec<Case>) -> Result<Verdict>,
) -> Verdict {
    // Each output is claimed even if another is refused, so that none keeps an earlier result.
    let mut claims = Claims::new(options, inputs);
    let logs = claims.logs(options.out.as_deref());
    let (junit, refusal) = match options.junit.as_deref().map(|path| claims.junit(path)).transpose()
    {
        Ok(junit) => (junit, Ok(())),
        Err(error) => (None, Err(error)),
    };
    let outputs = logs.and_then(|logs| Outputs::claim(options, claims, logs));

    let mut cases = Vec::new();
    let ending =
        refusal.and(outputs).and_then(|outputs| Ok((work(&outputs, &mut cases)?, outputs)));
    let (mut verdict, logs) = match ending {
        Ok((verdict, outputs)) => (verdict, Some(outputs.logs)),
        Err(error) => (Verdict::Failed(error.into()), None),
    };

    cases.sort_by(|a, b| a.class.cmp(&b.class));
    add_failed_case(&mut verdict, &cases);
    cases.push(Case::of_run(verdict.reason()));
    if let Some(Err(error)) =
        junit.map(|file| file.write(&cases).context("cannot write the JUnit file"))
    {
        verdict.add(error.into());
    }
    announce(&verdict, logs.as_ref());
    verdict
}

pub fn add_failed_case(verdict: &mut Verdict, cases: &[Case]) {
    let failed = cases.iter().find(|case| case.outcome == Outcome::Failed);
    if let (Verdict::Passed, Some(case)) = (&verdict, failed) {
        verdict.add(Failure::finding(format!("the case {} failed in {}", case.name, case.class)));
    }
}

pub fn announce(verdict: &Verdict, logs: Option<&Folder>) {
    if let Verdict::Failed(failure) = verdict {
        let place = logs.map(|logs| format!("; logs are in {}", logs.path().display()));
        tell(format!("wasmnic-lab: {}{}", failure.reason, place.unwrap_or_default()));
    }
}

/// A command line that cannot be parsed must not leave an earlier run's pass either.
pub fn fail_earlier_junit(arguments: &[OsString], reason: &str) -> Result<()> {
    let named = arguments.iter().enumerate().find_map(|(position, word)| match word.as_bytes() {
        b"--junit" => arguments.get(position + 1).map(Path::new),
        _ => word.to_str()?.strip_prefix("--junit=").map(Path::new),
    });
    let earlier = named.and_then(JunitFile::earlier);
    earlier.map_or(Ok(()), |file| file.write(&[Case::of_run(Some(reason))]))
}
