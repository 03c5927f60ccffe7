//! `make bench`. Each row is a figure beside a reference from the same run.
//!
//! `bench [GROUP...]` measures the groups that it names, or all, and exits with 1 if a target is
//! missed. It writes `bench.json` and `bandwidth.svg` beside its own binary, where it also expects
//! `wasmnic` and `wasmnic-lab`.

mod bystander;
mod cores;
mod efa;
mod eswitch;
mod guests;
mod hns;
mod infiniband;
mod isolation;
mod misbehaviour;
mod plot;
mod process;
mod row;
mod sample;
mod served;
mod simulation;
mod without_vm;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::row::Row;

/// It gets the path of `wasmnic`.
type Group = fn(&Path) -> Result<Vec<Row>>;

const GROUPS: [(&str, Group); 13] = [
    ("no-vm", |_| Ok(without_vm::rows())),
    ("efa", |_| Ok(efa::rows())),
    ("hns", |_| Ok(hns::rows())),
    ("infiniband", |_| Ok(infiniband::rows())),
    ("eswitch", |_| Ok(eswitch::rows())),
    ("plot", plot_sizes),
    ("simulate", simulation::rows),
    ("fat-tree", simulation::fat_tree),
    ("socket", served::one_pair),
    ("scaling", served::scaling),
    ("isolation", isolation::rows),
    ("start", process::start_times),
    ("guests", |wasmnic| guests::rows(&wasmnic.with_file_name("wasmnic-lab"))),
];

fn plot_sizes(wasmnic: &Path) -> Result<Vec<Row>> {
    fs::write(wasmnic.with_file_name("bandwidth.svg"), plot::draw(&without_vm::by_size())?)?;
    Ok(Vec::new())
}

fn main() -> Result<ExitCode> {
    let (wanted, names) = (Vec::from_iter(env::args().skip(1)), GROUPS.map(|(name, _)| name));
    for name in &wanted {
        ensure!(
            names.contains(&name.as_str()),
            "there is no group `{name}`; the groups are {}",
            names.join(", ")
        );
    }
    let wasmnic = env::current_exe()?.with_file_name("wasmnic");

    println!("{}", Row::HEADING);
    let mut rows = Vec::new();
    for (name, measure) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            rows.extend(measure(&wasmnic)?.into_iter().inspect(|row| println!("{row}")));
        }
    }
    let path = wasmnic.with_file_name("bench.json");
    fs::write(&path, serde_json::to_string_pretty(&Vec::from_iter(rows.iter().map(Row::json)))?)?;
    println!("\nAlso in {}", path.display());

    let missed = Vec::from_iter(rows.iter().filter(|row| row.is_met() == Some(false)));
    missed.iter().for_each(|row| eprintln!("Missed: {}", row.name));
    Ok(if missed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
