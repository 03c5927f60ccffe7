//! The command line that runs one case again.

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory};

use crate::cli::Cli;

/// They choose cases or places, and change no case's result.
const LEFT_OUT: [&str; 10] =
    ["out", "coverage", "junit", "strict", "all", "faults", "case", "budget", "shard", "resume"];

/// `matches` are those of the whole command line.
pub fn settings(matches: &ArgMatches) -> Result<String> {
    let (name, matches) = matches.subcommand().expect("a command is required");
    let (cli, mut words) = (Cli::command(), vec!["wasmnic-lab".to_owned(), name.into()]);
    for option in cli.find_subcommand(name).into_iter().flat_map(|it| it.get_arguments()) {
        let id = option.get_id().as_str();
        let Some(long) = option.get_long().filter(|_| !LEFT_OUT.contains(&id)) else { continue };
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for value in matches.get_raw(id).into_iter().flatten() {
            words.push(match option.get_action().takes_values() {
                true => format!("--{long}={}", value.display()),
                false => format!("--{long}"),
            });
        }
    }
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

pub fn of_case(settings: &str, workload: &str, rule: &str) -> Result<String> {
    Ok(format!("{settings} {}", shlex::try_join([workload, "--case", rule])?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_changes_a_result_and_stays_text() {
        let words = ["lab", "sweep", "--all", "--iommu", "--append", "a $b", "--out", "x", "verbs"];
        let settings = settings(&Cli::command().get_matches_from(words)).unwrap();
        let line = of_case(&settings, "my test.sh", "effect=crash nth=1").unwrap();
        let mut words = shlex::split(&line).unwrap();
        words[2..4].sort();
        let wanted = ["--append=a $b", "--iommu", "my test.sh", "--case", "effect=crash nth=1"];
        assert_eq!(words[2..], wanted);
    }
}
