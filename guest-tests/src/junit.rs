//! The result of a run as JUnit XML.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use quick_xml::Writer;

pub struct Case {
    pub class: String,
    pub name: String,
    pub outcome: Outcome,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
}

impl Case {
    /// A line of a guest's output that starts with `ok`, `pass`, `skip` or `fail`, and a name.
    pub fn from_line(guest: u8, line: &str) -> Option<Self> {
        let mut words = line.splitn(3, ' ');
        let outcome = match words.next()? {
            "ok" | "pass" => Outcome::Passed,
            "skip" | "excused" => Outcome::Skipped,
            "fail" | "crash" | "timeout" => Outcome::Failed,
            _ => return None,
        };
        let (name, message) = (words.next()?.into(), words.next().unwrap_or_default().into());
        Some(Self { class: format!("guest{guest}"), name, outcome, message })
    }
}

pub fn write(path: &Path, cases: &[Case]) -> Result<()> {
    let count = |outcome| cases.iter().filter(|case| case.outcome == outcome).count().to_string();
    let printable = |text: &str| text.replace(char::is_control, " ");
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut writer = Writer::new_with_indent(file, ' ', 2);
    let suite = writer.create_element("testsuite").with_attributes([
        ("name", "wasmnic-lab"),
        ("tests", &*cases.len().to_string()),
        ("failures", &count(Outcome::Failed)),
        ("skipped", &count(Outcome::Skipped)),
    ]);
    suite.write_inner_content(|writer| {
        for case in cases {
            let attributes = [("classname", case.class.as_str()), ("name", &printable(&case.name))];
            let element = writer.create_element("testcase").with_attributes(attributes);
            let tag = match case.outcome {
                Outcome::Passed => {
                    element.write_empty()?;
                    continue;
                }
                Outcome::Skipped => "skipped",
                Outcome::Failed => "failure",
            };
            element.write_inner_content(|writer| {
                let message = ("message", &*printable(&case.message));
                writer.create_element(tag).with_attribute(message).write_empty().map(drop)
            })?;
        }
        Ok(())
    })?;
    Ok(())
}
