//! Holds every field against the guest kernels' headers, by compiling a probe.
//!
//! `WASMNIC_KERNEL_HEADERS` lists their folders, as `wasmnic-lab headers` prints them.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use wasmnic_spec::Span;

/// These need a configured kernel to compile, so the probe takes their type definitions alone.
const DRIVER_HEADERS: [&str; 4] = ["device.h", "qp.h", "cq.h", "driver.h"];

fn folders() -> Vec<PathBuf> {
    let folders = env::var_os("WASMNIC_KERNEL_HEADERS").expect("WASMNIC_KERNEL_HEADERS is not set");
    env::split_paths(&folders).collect()
}

/// Where the headers declare a field, in the terms of `probe.h`.
fn place(table: &HashMap<&str, &str>, layout: &str, field: &str) -> String {
    let listed = |field| table.get(format!("{layout}.{field}").as_str());
    let place = listed(field).or(listed("*")).unwrap_or(&"IFC($layout, $field)");
    place
        .replace("$layout", layout)
        .replace("$field", &field.to_lowercase())
        .replace("$FIELD", field)
}

fn type_definitions(header: &str) -> String {
    let opens = |line: &str| {
        line.ends_with('{') && ["struct ", "union ", "enum "].iter().any(|it| line.starts_with(it))
    };
    let mut inside = false;
    let kept = header.lines().filter(|line| {
        let keep = inside || opens(line);
        inside = keep && !line.starts_with('}');
        keep
    });
    kept.collect::<Vec<_>>().join("\n") + "\n"
}

/// The compiler's complaints. Each field trips one of two assertions, or none if it is absent.
fn probe(headers: &Path, fields: &[(String, String, Span)]) -> String {
    let mut source = String::new();
    for (name, place, Span { offset, width, .. }) in fields {
        let check = if *width == 0 { "STARTS_AT" } else { "LIES_AT" };
        let agrees = format!("{check}({offset}, {width}, {place})");
        writeln!(source, "_Static_assert(!{agrees}, \"agrees {name};\");").unwrap();
        writeln!(source, "_Static_assert({agrees}, \"differs {name};\");").unwrap();
    }
    compile(headers, &source)
}

fn compile(headers: &Path, assertions: &str) -> String {
    let folder = headers.join("include/linux/mlx5");
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let mut source = include_str!("probe.h").to_owned() + &type_definitions(&read("mlx5_ifc.h"));
    source.extend(DRIVER_HEADERS.map(|name| type_definitions(&read(name))));
    source += assertions;
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut compiler = Command::new("cc")
        .args(["-xc", "-", "-fsyntax-only", "-w", "-fno-diagnostics-show-caret"])
        .stdin(Stdio::piped())
        .stderr(log.reopen().unwrap())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    compiler.wait().unwrap();
    fs::read_to_string(log).unwrap()
}

#[test]
fn every_field_lies_where_a_guest_kernel_declares_it() {
    let rows = include_str!("places.txt").lines().filter(|line| !line.starts_with('#'));
    let table: HashMap<_, _> = rows.filter_map(|row| row.split_once(' ')).collect();
    let fields: Vec<_> = mlx5_layout::all()
        .flat_map(|layout| layout.fields.iter().map(|field| (layout.name, *field)))
        .map(|(layout, span)| {
            (format!("{layout}.{}", span.name), place(&table, layout, span.name), span)
        })
        .filter(|(_, place, _)| place != "USER_SPACE")
        .collect();

    let (mut confirmed, mut problems) = (HashSet::new(), Vec::new());
    for folder in folders() {
        let verdicts = probe(&folder, &fields);
        for (name, ..) in &fields {
            if verdicts.contains(&format!("differs {name};")) {
                problems.push(format!("{name} differs from {}", folder.display()));
            } else if verdicts.contains(&format!("agrees {name};")) {
                confirmed.insert(name);
            }
        }
    }
    let unconfirmed = fields.iter().filter(|(name, ..)| !confirmed.contains(name));
    problems
        .extend(unconfirmed.map(|(name, place, _)| format!("nothing confirms {name}: {place}")));
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

/// The names of a structure's members, those of its unions included.
fn members(definitions: &str, layout: &str) -> Vec<String> {
    let Some((_, body)) = definitions.split_once(&format!("struct mlx5_{layout} {{")) else {
        return Vec::new();
    };
    let lines = body.lines().take_while(|line| !line.starts_with('}'));
    let declarators = lines.filter_map(|line| line.split_once(';')?.0.split_whitespace().last());
    let names = declarators.map(|declarator| declarator.split('[').next().unwrap().to_owned());
    names.filter(|name| !name.starts_with("rsvd") && !name.starts_with("reserved")).collect()
}

/// A work entry's undeclared bits are not refused, so they must be reserved ones.
#[test]
fn each_member_of_a_work_entry_has_a_declared_field() {
    let is_segment = |name: &str| name.starts_with("wqe_") || ["av", "klm"].contains(&name);
    for folder in folders() {
        let read = |name| fs::read_to_string(folder.join("include/linux/mlx5").join(name)).unwrap();
        let (definitions, mut source) = (DRIVER_HEADERS.map(read).concat(), String::new());
        for layout in mlx5_layout::all().filter(|layout| is_segment(layout.name)) {
            for member in members(&definitions, layout.name) {
                let name = layout.name;
                let overlaps = layout.fields.iter().map(|Span { offset, width, .. }| {
                    format!("OVERLAPS({offset}, {width}, MEMBER({name}, {member}))")
                });
                let any = Vec::from_iter(overlaps).join(" || ");
                writeln!(source, "_Static_assert({any}, \"lacks {name}.{member};\");").unwrap();
                writeln!(source, "_Static_assert(!({any}), \"has {name}.{member};\");").unwrap();
            }
        }
        let verdicts = compile(&folder, &source);
        assert!(verdicts.contains("has wqe_eth_seg.mss;"), "{verdicts}");
        let lacking = Vec::from_iter(verdicts.lines().filter(|line| line.contains("lacks ")));
        assert!(lacking.is_empty(), "{}", lacking.join("\n"));
    }
}
