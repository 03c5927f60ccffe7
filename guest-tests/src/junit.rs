//! The result of a run as JUnit XML.

use std::io;

use quick_xml::Writer;

const BLANKS: [char; 2] = [' ', '\t'];

pub struct Case {
    pub class: String,
    pub name: String,
    pub outcome: Outcome,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
}

impl Case {
    /// A line of a guest's output that starts with `ok`, `pass`, `skip` or `fail`, and a name.
    pub fn from_line(guest: u8, line: &str) -> Option<Self> {
        let (word, rest) = line.split_once(BLANKS)?;
        let outcome = match word {
            "ok" | "pass" => Outcome::Passed,
            "skip" => Outcome::Skipped,
            "fail" => Outcome::Failed,
            _ => return None,
        };
        let rest = rest.trim_matches(BLANKS);
        let (name, message) = rest.split_once(BLANKS).unwrap_or((rest, ""));
        let class = format!("guest{guest}");
        (!name.is_empty()).then(|| Self {
            class,
            name: name.into(),
            outcome,
            message: message.into(),
        })
    }

    /// The case that stands for the whole run.
    pub fn of_run(failure: Option<&str>) -> Self {
        Self {
            class: "lab".into(),
            name: "run".into(),
            outcome: failure.map_or(Outcome::Passed, |_| Outcome::Failed),
            message: failure.unwrap_or_default().into(),
        }
    }
}

pub fn render(cases: &[Case]) -> io::Result<Vec<u8>> {
    let count = |outcome| cases.iter().filter(|case| case.outcome == outcome).count().to_string();
    let is_not_xml = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let printable = |text: &str| text.replace(is_not_xml, " ");
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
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
    Ok(writer.into_inner())
}

#[cfg(test)]
mod tests {
    use super::{Case, Outcome, render};

    #[test]
    fn a_case_is_one_of_four_words_and_a_name() {
        let read = |line| Case::from_line(0, line).map(|it| (it.outcome, it.name, it.message));
        assert_eq!(read("fail\t a b c"), Some((Outcome::Failed, "a".into(), "b c".into())));
        assert_eq!(read("pass a"), Some((Outcome::Passed, "a".into(), String::new())));
        for line in ["timeout is 14", "crash a", "excused a", "failed a", " fail a", "fail ", "ok"]
        {
            assert_eq!(read(line), None, "{line}");
        }
    }

    #[test]
    fn only_what_xml_allows_is_written() {
        let case = Case::from_line(0, "fail a\u{ffff}<\0 \u{fffe}\"\x1b&").unwrap();
        let xml = String::from_utf8(render(&[case]).unwrap()).unwrap();
        assert!(xml.contains(r#"name="a &lt; ""#) && xml.contains(r#"" &quot; &amp;""#), "{xml}");
    }
}
