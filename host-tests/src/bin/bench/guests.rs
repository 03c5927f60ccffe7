//! perftest and iperf3 in guests, on wasmnic and on Soft-RoCE over QEMU's virtio-net.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::process;
use crate::row::Row;
use crate::row::Target::{self, AtLeast, AtMost};
use crate::sample::{PACKET, TURNS, bare_loop, filled_pair, gbps, median};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../guest-tests/scripts/bench.sh");
/// Shorter than the script's pause.
const IDLE_TIME: Duration = Duration::from_secs(8);

type Results = HashMap<String, f64>;

pub fn rows(lab: &Path) -> Result<Vec<Row>> {
    let (here, there) = filled_pair();
    let bare = || gbps(median((0..TURNS).map(|_| bare_loop(&here, &there)).collect()), PACKET);
    let (before, ours, after) = (bare(), run(lab, &[])?, bare());
    let theirs = run(lab, &["--soft-roce"])?;
    let compared = [
        ("Guests: `ib_write_bw -s 65536`", "bandwidth", "Gb/s", "Soft-RoCE", AtLeast(100.0)),
        ("Guests: `ib_write_bw -s 64 -l 16`", "rate", "k/s", "Soft-RoCE", AtLeast(150.0)),
        ("Guests: `ib_read_lat -s 64`, typical", "latency", "µs", "Soft-RoCE", AtMost(0.02)),
        ("Guests: `iperf3`", "tcp", "Gb/s", "virtio-net", AtLeast(4.0)),
    ];
    let mut rows = Vec::from_iter(compared.map(|(name, key, unit, against, target)| Row {
        name,
        unit,
        value: ours[key],
        reference: (against, theirs[key]),
        target,
    }));
    let against_bare = Row {
        name: "Guests: the same, of the bare loop",
        reference: ("bare loop", before.midpoint(after)),
        target: AtLeast(0.6),
        ..rows[0]
    };
    rows.insert(1, against_bare);
    rows.extend([
        Row {
            name: "Guests: the same with LRO turned on",
            unit: "Gb/s",
            value: ours["lro"],
            reference: ("virtio-net", theirs["tcp"]),
            target: Target::None,
        },
        Row {
            name: "Two idle guests",
            unit: "%",
            value: ours["idle"],
            reference: ("one core", 100.0),
            target: AtMost(0.01),
        },
        Row {
            name: "Memory for two NICs",
            unit: "MiB",
            value: ours["memory"],
            reference: ("MiB", 100.0),
            target: AtMost(1.0),
        },
    ]);
    Ok(rows)
}

fn run(lab: &Path, options: &[&str]) -> Result<Results> {
    let mut command = Command::new(lab);
    command.args(["run", "--out"]).arg(lab.with_file_name("bench-logs")).args(options).arg(SCRIPT);
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut samples = HashMap::<String, Vec<f64>>::new();
    for line in BufReader::new(child.stdout.take().expect("it is piped")).lines() {
        match line?.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "result", name, value] => {
                samples.entry(name.into()).or_default().push(value.parse()?)
            }
            ["[0]", "idle"] if options.is_empty() => {
                let emulator = emulator_of(child.id())?;
                let before = process::cpu_seconds(&emulator)?;
                sleep(IDLE_TIME);
                let share = (process::cpu_seconds(&emulator)? - before) / IDLE_TIME.as_secs_f64();
                samples.insert("idle".into(), vec![100.0 * share]);
                samples.insert("memory".into(), vec![process::private_kib(&emulator) / 1024.0]);
            }
            _ => {}
        }
    }
    ensure!(child.wait()?.success(), "the lab failed");
    Ok(samples.into_iter().map(|(name, values)| (name, median(values))).collect())
}

fn emulator_of(lab: u32) -> Result<String> {
    let children = fs::read_to_string(format!("/proc/{lab}/task/{lab}/children"))?;
    let is_emulator = |child: &&str| {
        fs::read_to_string(format!("/proc/{child}/comm")).is_ok_and(|name| name == "wasmnic\n")
    };
    children.split(' ').find(is_emulator).map(String::from).context("the lab runs no wasmnic")
}
