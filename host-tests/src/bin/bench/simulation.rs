//! How fast `wasmnic simulate` runs.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::process;
use crate::row::Row;
use crate::row::Target::{self, AtLeast, AtMost};
use crate::sample::{PACKET, bare_loop, filled_pair, try_median_pairs};

/// As `configs/incast.toml`, but long enough that the start of the process hardly counts.
const INCAST: &str = include_str!("incast.toml");
const FAT_TREE: &str = include_str!("../../../../configs/fat-tree.toml");

/// That of 0.1.0, on the hardware that `docs/performance.md` names.
const RATIO_OF_FIRST_RELEASE: f64 = 0.056;

pub fn rows(wasmnic: &Path) -> Result<Vec<Row>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("incast.toml"), INCAST)?;
    let (here, there) = filled_pair();
    let [(simulated, bare)] = try_median_pairs(|| {
        Ok([(packets_per_second(wasmnic, folder.path())?, bare_loop(&here, &there))])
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
    let bytes =
        column(&folder.join("simulation/flows.csv"), "completed_bytes")?.iter().sum::<usize>();
    Ok((bytes / PACKET) as f64 / time.as_secs_f64())
}

struct Run {
    seconds: f64,
    peak_megabytes: f64,
    /// The 99th percentile of all ports' samples.
    queue_kib: f64,
}

pub fn fat_tree(wasmnic: &Path) -> Result<Vec<Row>> {
    let (hpcc, dcqcn) = (run_fat_tree(wasmnic, "hpcc")?, run_fat_tree(wasmnic, "dcqcn")?);
    Ok(vec![
        Row {
            name: "`simulate`: 128 hosts and 10,000 flows under HPCC",
            unit: "s",
            value: hpcc.seconds,
            reference: ("under DCQCN", dcqcn.seconds),
            target: Target::None,
        },
        Row {
            name: "Memory for the larger of those",
            unit: "MB",
            value: hpcc.peak_megabytes.max(dcqcn.peak_megabytes),
            reference: ("MB", 500.0),
            target: AtMost(1.0),
        },
        Row {
            name: "Their queues' 99th percentile, under HPCC",
            unit: "KiB",
            value: hpcc.queue_kib,
            reference: ("under DCQCN", dcqcn.queue_kib),
            target: AtMost(1.0),
        },
    ])
}

fn run_fat_tree(wasmnic: &Path, algorithm: &str) -> Result<Run> {
    let folder = tempfile::tempdir()?;
    let config = FAT_TREE.replace("= \"hpcc\"", &format!("= \"{algorithm}\""));
    fs::write(folder.path().join("tree.toml"), config)?;
    let (start, mut command, mut peak_kib) = (Instant::now(), Command::new(wasmnic), 0.0);
    command.args(["simulate", "tree.toml"]).current_dir(&folder).stdout(Stdio::null());
    let mut child = command.spawn()?;
    while child.try_wait()?.is_none() {
        peak_kib = process::peak_kib(child.id()).max(peak_kib);
        sleep(Duration::from_millis(10));
    }
    let (seconds, results) = (start.elapsed().as_secs_f64(), folder.path().join("simulation"));
    ensure!(
        column(&results.join("slowdown.csv"), "flows")?.last() == Some(&10_000),
        "not all flows ended"
    );
    let mut queues = column(&results.join("ports.csv"), "queued_bytes")?;
    queues.sort_unstable();
    let queue_kib = queues[queues.len() * 99 / 100] as f64 / 1024.0;
    Ok(Run { seconds, peak_megabytes: peak_kib * 1024.0 / 1e6, queue_kib })
}

fn column(file: &Path, name: &str) -> Result<Vec<usize>> {
    let text =
        fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let mut lines = text.lines().map(|line| line.split(','));
    let position = lines.next().and_then(|mut names| names.position(|it| it == name));
    let cells = lines.map(|mut cells| cells.nth(position?)?.parse().ok());
    cells.collect::<Option<_>>().with_context(|| format!("{} lacks `{name}`", file.display()))
}
