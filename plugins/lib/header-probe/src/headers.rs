//! The parts of a header that compile without a configured kernel.

use std::fs;
use std::path::Path;

/// Its structures, unions and enumerations.
pub fn type_definitions(header: &Path) -> String {
    keep(header, opens_type)
}

/// Those, and its macros.
pub fn definitions(header: &Path) -> String {
    keep(header, |line| opens_type(line) || line.starts_with("#define"))
}

fn opens_type(line: &str) -> bool {
    line.ends_with('{') && ["struct ", "union ", "enum "].iter().any(|it| line.starts_with(it))
}

fn keep(header: &Path, opens: impl Fn(&str) -> bool) -> String {
    let text = fs::read_to_string(header)
        .unwrap_or_else(|why| panic!("cannot read {}: {why}", header.display()));
    let (mut in_type, mut in_macro, mut kept) = (false, false, String::new());
    for line in without_comments(&text).lines().map(str::trim_end) {
        if in_type || in_macro || opens(line) {
            kept.extend([line, "\n"]);
            in_type = (in_type || opens_type(line)) && !line.starts_with('}');
            in_macro = line.ends_with('\\');
        }
    }
    kept
}

fn without_comments(text: &str) -> String {
    let mut pieces = text.split("/*");
    let first = pieces.next();
    first.into_iter().chain(pieces.filter_map(|it| Some(it.split_once("*/")?.1))).collect()
}
