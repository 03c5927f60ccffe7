//! The cases that follow from the trace of a good run. It knows devices only by the words in their
//! commands' names, and a case that a device refuses is skipped.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::cli::Fault;

/// Long enough for a guest without KVM to get on with something else.
const LATE_MS: u32 = 500;

/// The event for the object of a command that has this word in its name.
const EVENTS: [(&str, &str); 9] = [
    ("QP", "qp-fatal"),
    ("QPC", "qp-fatal"),
    ("SQ", "qp-fatal"),
    ("RQ", "rq-fatal"),
    ("CQ", "cq-error"),
    ("CQC", "cq-error"),
    ("RMP", "srq-limit"),
    ("SRQ", "srq-limit"),
    ("DCT", "dct-drained"),
];

/// If such a command fails, no driver can help leaving something behind.
const UNDOING: [&str; 10] = [
    "DESTROY", "DEALLOC", "DELETE", "DEREG", "DETACH", "TEARDOWN", "DISABLE", "CLEAR", "2RST",
    "MANAGE",
];

/// A fault rule without its `nic`.
#[derive(Clone, Debug, PartialEq)]
pub struct Case(pub String);

#[derive(Deserialize)]
struct Line {
    name: Option<String>,
    operation: Option<String>,
    /// hns has the number of a command's object here.
    tag: Option<u64>,
    #[serde(rename = "out.number")]
    made: Option<u64>,
}

/// One of the commands or requests of a good run.
pub struct Step {
    is_command: bool,
    name: String,
    object: Option<u64>,
    made: Option<u64>,
    nth: u32,
    is_last_use: bool,
    /// The command after it, with its `nth`.
    next: Option<(String, u32)>,
}

pub fn read_steps(trace: &str) -> Result<Vec<Step>> {
    let (mut uses, mut steps) = (HashMap::<String, u32>::new(), Vec::<Step>::new());
    for line in trace.lines() {
        let line: Line = serde_json::from_str(line).context("cannot read the driver's trace")?;
        let is_command = line.name.is_some();
        let name = line.name.or(line.operation).unwrap_or_default();
        if matches!(name.as_str(), "unknown" | "nothing" | "malformed") {
            continue;
        }
        ensure!(is_word(&name), "the driver's trace has the step {name:?}");
        let nth = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if is_command && let Some(before) = steps.iter_mut().rfind(|step| step.is_command) {
            before.next = Some((name.clone(), nth));
        }
        let (object, made) = (line.tag, line.made);
        steps.push(Step { is_command, name, object, made, nth, is_last_use: false, next: None });
    }
    steps.iter_mut().for_each(|step| step.is_last_use = step.nth == uses[&step.name]);
    Ok(steps)
}

/// It becomes part of a rule, and of a file's name.
pub fn is_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Step {
    pub fn command(&self) -> Option<&str> {
        self.is_command.then_some(&self.name)
    }

    pub fn is_first_or_last_use(&self) -> bool {
        self.nth == 1 || self.is_last_use
    }

    pub fn cases(&self, fault: Fault) -> Vec<Case> {
        let Self { name, nth, .. } = self;
        let on_command =
            |effect: &str| vec![Case(format!("effect={effect} command={name} nth={nth}"))];
        match (fault, self.is_command) {
            (Fault::Fail, true) => on_command("fail-command"),
            (Fault::KeepFailing, true) if *nth == 1 || !self.is_last_use => {
                vec![Case(format!("effect=fail-command command={name} from={nth}"))]
            }
            (Fault::Late, true) => on_command(&format!("late-command delay_ms={LATE_MS}")),
            (Fault::Crash, true) => on_command("crash"),
            (Fault::Event, true) if !has_word(name, &UNDOING) => {
                let events = EVENTS.iter().filter(|(word, _)| has_word(name, &[word]));
                events.flat_map(|(_, event)| self.event_cases(event)).collect()
            }
            (Fault::Request, false) => {
                // Each vendor has its own name for what changes a key.
                let kinds =
                    if name == "local" { vec!["umr", "register"] } else { vec![name.as_str()] };
                let rule = |kind| {
                    format!("effect=fail-request status=local-operation request={kind} nth={nth}")
                };
                kinds.into_iter().map(rule).map(Case).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A driver drops an event for an object that it has not yet entered in its tables. So a new
    /// object also gets one at the next command, when it is known and may be half set up.
    fn event_cases(&self, event: &str) -> Vec<Case> {
        let case = |number: Option<u64>, name: &str, nth: u32| {
            let number = number.map(|it| format!(" number={it}")).unwrap_or_default();
            Case(format!("effect=event event={event}{number} command={name} nth={nth}"))
        };
        let next = self.next.as_ref().filter(|_| self.made.is_some());
        let later = next.map(|(name, nth)| case(self.made, name, *nth));
        [case(self.object, &self.name, self.nth)].into_iter().chain(later).collect()
    }
}

impl Case {
    pub fn keys(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split_whitespace().map(|pair| pair.split_once('=').unwrap_or((pair, "")))
    }

    pub fn value(&self, wanted: &str) -> Option<&str> {
        self.keys().find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }

    /// Whether objects left behind and the checker's reports say anything about the driver.
    pub fn lets_driver_clean_up(&self) -> bool {
        match self.value("effect") {
            Some("crash" | "vanish" | "hang-command" | "set-reply") => false,
            Some("fail-command") => !has_word(self.value("command").unwrap_or_default(), &UNDOING),
            _ => true,
        }
    }

    /// By the rule alone, so that shards agree even if their traces differ a little.
    pub fn is_in_shard(&self, (index, count): (u32, u32)) -> bool {
        crc32fast::hash(self.0.as_bytes()) % count + 1 == index
    }
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split('_').any(|part| words.contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = r#"{"event":"command","name":"CREATE_RQ","out.number":3}
{"event":"command","name":"CREATE_RQT"}
{"event":"request","operation":"send","tag":7}
{"event":"command","name":"unknown"}
{"event":"command","name":"CREATE_RQ"}
{"event":"command","name":"MODIFY_QPC","tag":8}
{"event":"command","name":"DESTROY_RQ"}"#;

    fn cases(fault: Fault) -> Vec<Case> {
        read_steps(TRACE).unwrap().iter().flat_map(|step| step.cases(fault)).collect()
    }

    #[test]
    fn each_live_object_gets_the_event_of_its_kind() {
        let rules = Vec::from_iter(cases(Fault::Event).into_iter().map(|case| case.0));
        let wanted = [
            "effect=event event=rq-fatal command=CREATE_RQ nth=1",
            "effect=event event=rq-fatal number=3 command=CREATE_RQT nth=1",
            "effect=event event=rq-fatal command=CREATE_RQ nth=2",
            "effect=event event=qp-fatal number=8 command=MODIFY_QPC nth=1",
        ];
        assert_eq!(rules, wanted);
        assert_eq!(cases(Fault::Request).len(), 1);
    }

    #[test]
    fn what_the_device_will_not_destroy_is_no_leak() {
        let counted = Vec::from_iter(cases(Fault::Fail).iter().map(Case::lets_driver_clean_up));
        assert_eq!(counted, [true, true, true, true, false]);
    }

    #[test]
    fn each_case_is_in_one_shard() {
        for case in cases(Fault::Crash) {
            assert_eq!((1..=3).filter(|&index| case.is_in_shard((index, 3))).count(), 1);
        }
    }
}
