//! `make bench`. Each row is a median, beside a reference from the same run.
//!
//! It writes `bench.json` and `bandwidth.svg` beside its own binary, where it also expects
//! `wasmnic` and `wasmnic-lab`. With `--no-guests` it leaves the rows out that need them.

mod guests;
mod plot;
mod process;
mod row;
mod without_vm;

use std::{env, fs};

use anyhow::Result;
use serde_json::json;

use crate::row::{Row, Target};

fn main() -> Result<()> {
    let folder = env::current_exe()?.with_file_name("");
    let mut rows = without_vm::rows();
    fs::write(folder.join("bandwidth.svg"), plot::draw(&without_vm::by_size())?)?;
    rows.extend(process::start_times(&folder.join("wasmnic"))?);
    if !env::args().any(|argument| argument == "--no-guests") {
        rows.extend(guests::rows(&folder.join("wasmnic-lab"))?);
    }

    println!("| Work | Result | Reference | Ratio | Target | Met |\n|---|--:|--:|--:|--:|---|");
    let mut entries = Vec::new();
    for Row { name, unit, value, reference: (against, reference), target } in rows {
        let ratio = value / reference;
        let (target, is_met) = match target {
            Target::AtLeast(bound) => (format!("≥ {bound}"), Some(ratio >= bound)),
            Target::AtMost(bound) => (format!("≤ {bound}"), Some(ratio <= bound)),
            Target::None => (String::new(), None),
        };
        let met = is_met.map_or("", |is_met| if is_met { "yes" } else { "NO" });
        println!(
            "| {name} | {value:.2} {unit} | {reference:.2} {against} | {ratio:.3} | {target} | {met} |"
        );
        entries.push(json!({
            "name": name, "unit": unit, "value": value, "reference": reference,
            "against": against, "ratio": ratio, "target": target, "met": is_met,
        }));
    }
    let path = folder.join("bench.json");
    fs::write(&path, serde_json::to_string_pretty(&entries)?)?;
    println!("\nAlso in {}", path.display());
    Ok(())
}
