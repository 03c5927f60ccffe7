//! Holds the layouts against the plugin's source, and against the lists of `docs/fields.md`.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use wasmnic_spec::Role;

const MANUAL: &str = include_str!("../../../../docs/fields.md");

/// Each as `layout.field`.
fn declared(is_wanted: impl Fn(Role) -> bool) -> BTreeSet<String> {
    let fields = mlx5_layout::all().flat_map(|it| it.fields.iter().map(|field| (it.name, field)));
    let wanted = fields.filter(|(_, field)| is_wanted(field.role));
    wanted.map(|(layout, field)| format!("{layout}.{}", field.name.to_lowercase())).collect()
}

fn honoured() -> BTreeSet<String> {
    declared(|role| !matches!(role, Role::Ignored))
}

/// A row of a table has structures, fields that each of them has, and a reason.
fn listed(heading: &str) -> BTreeSet<String> {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let mut all = BTreeSet::new();
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let [_, layouts, fields, reason, _] = Vec::from_iter(row.split('|'))[..] else {
            panic!("this row does not have three cells: {row}");
        };
        assert_ne!(reason.trim(), "", "{row}");
        let names = |cell: &'static str| cell.split('`').skip(1).step_by(2);
        all.extend(
            names(layouts).flat_map(|it| names(fields).map(move |field| format!("{it}.{field}"))),
        );
    }
    all
}

/// The words of each source file.
fn words(folder: &Path) -> Vec<HashSet<String>> {
    let of = |path: &Path| {
        let text = fs::read_to_string(path).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let words = code.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'));
        words.map(String::from).collect()
    };
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { words(&path) } else { vec![of(&path)] }).collect()
}

#[test]
fn the_manual_lists_exactly_the_ignored_fields() {
    let (ignored, listed) = (declared(|it| matches!(it, Role::Ignored)), listed("Ignored"));
    let (unlisted, stale) = (&ignored - &listed, &listed - &ignored);
    assert!(unlisted.is_empty(), "docs/fields.md lacks {unlisted:?}");
    assert!(stale.is_empty(), "docs/fields.md lists {stale:?}, which are not declared `ignored`");
}

#[test]
fn the_fields_that_the_manual_calls_reported_exist() {
    assert_eq!(&listed("Only reported") - &honoured(), BTreeSet::new());
}

#[test]
fn the_plugin_uses_every_other_field() {
    let files = words(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../src"));
    let is_used = |name: &String| {
        let (layout, field) = name.split_once('.').unwrap();
        files.iter().any(|words| words.contains(layout) && words.contains(&field.to_uppercase()))
    };
    let unused = Vec::from_iter(honoured().into_iter().filter(|name| !is_used(name)));
    assert!(unused.is_empty(), "use these, delete them, or declare them `ignored`: {unused:?}");
}
