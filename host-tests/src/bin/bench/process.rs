//! What a process costs: its start, its memory and its CPU time.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::{Row, Target, median};

/// Resident memory without what is shared, which is guest RAM.
pub fn private_kib(process: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let private =
        status.lines().filter(|line| line.starts_with("RssAnon") || line.starts_with("RssFile"));
    private.filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok()).sum()
}

pub fn cpu_seconds(process: &str) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}

pub fn start_time(wasmnic: &Path) -> Result<Row> {
    let (mut cold, mut warm) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let folder = tempfile::tempdir()?;
        cold.push(milliseconds_to_listen(wasmnic, folder.path())?);
        warm.push(milliseconds_to_listen(wasmnic, folder.path())?);
    }
    Ok(Row {
        name: "Start to listening, warm cache",
        unit: "ms",
        value: median(warm),
        reference: ("cold", median(cold)),
        target: Target::AtMost(0.1),
    })
}

fn milliseconds_to_listen(wasmnic: &Path, folder: &Path) -> Result<f64> {
    let start = Instant::now();
    let mut command = Command::new(wasmnic);
    command.arg("serve").current_dir(folder).env("XDG_CACHE_HOME", folder).stdout(Stdio::piped());
    let mut server =
        command.spawn().with_context(|| format!("cannot run {}", wasmnic.display()))?;
    let greeting = BufReader::new(server.stdout.as_mut().expect("it is piped")).lines().next();
    let time = start.elapsed();
    server.kill()?;
    server.wait()?;
    ensure!(greeting.is_some(), "wasmnic did not start");
    Ok(time.as_secs_f64() * 1e3)
}
