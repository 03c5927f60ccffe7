//! Which lines a trace keeps.

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};
use wasmnic::{Record, Value};

const EVENTS: [&str; 9] = [
    "command",
    "datagram",
    "request",
    "completion",
    "event",
    "packet",
    "forwarding",
    "report",
    "fault",
];

/// `KEY=VALUE,VALUE...`, or with `!=` its opposite.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    key: String,
    is_negated: bool,
    values: Vec<String>,
}

impl Condition {
    pub fn holds_for(&self, line: &Record) -> bool {
        let is_listed = |found: &Value| match found {
            Value::Number(found) => self.values.iter().any(|it| number(it) == Some(*found)),
            Value::Text(found) => self.values.iter().any(|it| it.eq_ignore_ascii_case(found)),
        };
        line.get(&self.key).is_some_and(is_listed) != self.is_negated
    }
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or(text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (left, values) = text.split_once('=').context("expected KEY=VALUE or KEY!=VALUE")?;
        let (key, values) = (left.trim_end_matches('!'), Vec::from_iter(values.split(',')));
        for value in &values {
            ensure!(!key.is_empty() && !value.is_empty(), "a key or a value is empty");
            let is_known = key != "event" || EVENTS.contains(value);
            ensure!(is_known, "there is no event {value:?}; the events are {}", EVENTS.join(", "));
        }
        let values = values.into_iter().map(String::from).collect();
        Ok(Self { key: key.into(), is_negated: key != left, values })
    }
}

impl TryFrom<String> for Condition {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Condition> for String {
    fn from(Condition { key, is_negated, values }: Condition) -> Self {
        format!("{key}{}={}", if is_negated { "!" } else { "" }, values.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_without_the_key_passes_only_a_negation() {
        let line = Record::of("name", "CREATE_QP").with("qp", 16_u32);
        let holds = |text: &str| text.parse::<Condition>().unwrap().holds_for(&line);
        assert!(["name=NOP,create_qp", "qp=0x10", "qp!=17", "uid!=0"].into_iter().all(holds));
        assert!(!["name=NOP", "name!=CREATE_QP", "qp=17", "uid=0"].into_iter().any(holds));
        for wrong in ["name", "=1", "name=", "event=commands"] {
            assert!(wrong.parse::<Condition>().is_err(), "{wrong}");
        }
    }
}
