//! How fast `wasmnic simulate` runs.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::row::Row;
use crate::row::Target::AtLeast;
use crate::sample::{PACKET, bare_loop, filled_pair, try_medians};

/// As `configs/incast.toml`, but long enough that the start of the process hardly counts.
const INCAST: &str = include_str!("incast.toml");

/// That of 0.1.0, on the hardware that `docs/performance.md` names.
const RATIO_OF_FIRST_RELEASE: f64 = 0.056;

pub fn rows(wasmnic: &Path) -> Result<Vec<Row>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("incast.toml"), INCAST)?;
    let (here, there) = filled_pair();
    let [simulated, bare] = try_medians(|| {
        Ok([packets_per_second(wasmnic, folder.path())?, bare_loop(&here, &there)])
    })?;
    Ok(vec![Row {
        name: "`simulate`: an incast's data packets",
        unit: "k/s",
        value: simulated / 1e3,
        reference: ("bare loop", bare / 1e3),
        target: AtLeast(2.0 * RATIO_OF_FIRST_RELEASE),
    }])
}

fn packets_per_second(wasmnic: &Path, folder: &Path) -> Result<f64> {
    let start = Instant::now();
    let output =
        Command::new(wasmnic).args(["simulate", "incast.toml"]).current_dir(folder).output()?;
    let time = start.elapsed();
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let bytes = completed_bytes(&fs::read_to_string(folder.join("simulation/flows.csv"))?);
    Ok((bytes.context("flows.csv lacks `completed_bytes`")? / PACKET) as f64 / time.as_secs_f64())
}

fn completed_bytes(flows: &str) -> Option<usize> {
    let mut lines = flows.lines().map(|line| line.split(','));
    let column = lines.next()?.position(|name| name == "completed_bytes")?;
    lines.map(|mut cells| cells.nth(column)?.parse::<usize>().ok()).sum()
}
