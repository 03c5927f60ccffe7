//! What a process costs: its start, its memory and its CPU time.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use mlx5_driver::status_kib;

use crate::row::{Row, Target};
use crate::sample::median;

/// Resident memory without what is shared, which is guest RAM.
pub fn private_kib(process: &str) -> f64 {
    status_kib(process, &["RssAnon", "RssFile"])
}

pub fn peak_kib(process: u32) -> f64 {
    status_kib(&process.to_string(), &["VmHWM"])
}

pub fn cpu_seconds(process: &str) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}

pub fn start_times(wasmnic: &Path) -> Result<Vec<Row>> {
    let (mut cold, mut warm, mut many) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..3 {
        let folder = tempfile::tempdir()?;
        cold.push(milliseconds_to_listen(wasmnic, folder.path(), 2)?);
        warm.push(milliseconds_to_listen(wasmnic, folder.path(), 2)?);
        many.push(milliseconds_to_listen(wasmnic, folder.path(), 20)?);
    }
    let [cold, warm, many] = [cold, warm, many].map(median);
    let row = |name, value, reference, target| Row { name, unit: "ms", value, reference, target };
    Ok(vec![
        row("Start to listening, warm cache", warm, ("cold", cold), Target::AtMost(0.1)),
        row("The same with 20 NICs", many, ("with 2", warm), Target::AtMost(10.0)),
    ])
}

fn milliseconds_to_listen(wasmnic: &Path, folder: &Path, nics: usize) -> Result<f64> {
    let config: String = (0..nics).map(|index| format!("[[nic]]\nname = 'n{index}'\n")).collect();
    fs::write(folder.join("nics.toml"), config)?;
    let start = Instant::now();
    let mut command = Command::new(wasmnic);
    command
        .args(["serve", "nics.toml"])
        .current_dir(folder)
        .env("XDG_CACHE_HOME", folder)
        .stdout(Stdio::piped());
    let mut server =
        command.spawn().with_context(|| format!("cannot run {}", wasmnic.display()))?;
    let greeting = BufReader::new(server.stdout.as_mut().expect("it is piped")).lines().next();
    let time = start.elapsed();
    server.kill()?;
    server.wait()?;
    ensure!(greeting.is_some(), "wasmnic did not start");
    Ok(time.as_secs_f64() * 1e3)
}
