//! The manual lists exactly the fields that have no effect.

use std::collections::BTreeSet;

use wasmnic_spec::Role;

#[test]
fn the_manual_lists_the_ignored_fields() {
    let (_, section) = include_str!("../../../../docs/efa.md").split_once("## Fields").unwrap();
    let names = |cell: &'static str| cell.split('`').skip(1).step_by(2);
    let rows = section.lines().take_while(|line| !line.starts_with("## "));
    let listed: BTreeSet<_> = rows
        .filter_map(|row| row.strip_prefix('|')?.split_once('|'))
        .flat_map(|(layouts, rest)| {
            let fields = rest.split('|').next().unwrap();
            names(layouts).flat_map(move |it| names(fields).map(move |of| format!("{it}.{of}")))
        })
        .collect();
    let ignored = efa_layout::all().flat_map(|layout| {
        let fields = layout.fields.iter().filter(|field| matches!(field.role, Role::Ignored));
        fields.map(|field| format!("{}.{}", layout.name, field.name.to_lowercase()))
    });
    assert_eq!(listed, ignored.collect());
}
