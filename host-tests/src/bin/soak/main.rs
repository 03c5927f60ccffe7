//! Endurance without guests: drivers on the host work a real `wasmnic serve` through its sockets,
//! on a bad wire, until it has carried as many packets as the argument says.

mod ends;
mod pair;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use mlx5_driver::{Server, status_kib};

use crate::ends::Vendor::{self, Efa, Hns, Mlx5};

const SELECTIVE: &str = "transport = 'selective-repeat'\ncongestion = 'dcqcn'";
const PAIRS: [[(Vendor, &str); 2]; 4] = [
    [(Mlx5, ""); 2],
    [(Mlx5, SELECTIVE); 2],
    [(Mlx5, ""), (Hns, "device = 'hns'")],
    [(Efa, "device = 'efa'"); 2],
];
const FAULTS: [&str; 7] = [
    "effect=drop probability=0.00005",
    "effect=repeat probability=0.00005",
    "effect=reorder probability=0.00005",
    "effect=corrupt probability=0.00005",
    "effect=mark probability=0.00005",
    "effect=delay delay_us=3000 probability=0.00005",
    "effect=link-down down_ms=20 probability=0.0000002",
];
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// The allocator keeps an arena for each thread, and how much lies free in those varies.
const ALLOWED_GROWTH: f64 = 1.1;

fn main() -> Result<()> {
    let packets = env::args().nth(1).context("usage: soak PACKETS")?;
    let packets = packets.parse().context("the argument must be a number of packets")?;
    let nics = Vec::from_iter(PAIRS.as_flattened().iter().map(|&(_, config)| config));
    let server = Server::start(&env::current_exe()?.with_file_name("wasmnic"), &nics)?;
    soak(&server, packets).inspect_err(|_| eprint!("{}", server.log().unwrap_or_default()))
}

fn soak(server: &Server, packets: u64) -> Result<()> {
    for (seed, fault) in FAULTS.iter().enumerate() {
        let request = format!("add-fault traffic=roce seed={seed} {fault}");
        server.ask(&Vec::from_iter(request.split(' ')))?;
    }
    let (start, is_over) = (Instant::now(), &AtomicBool::new(false));
    let samples = thread::scope(|scope| {
        let pairs = Vec::from_iter((0..).zip(PAIRS).map(|(index, ends)| {
            scope.spawn(move || pair::run(server, index, ends.map(|end| end.0), is_over))
        }));
        let samples = watch(server, packets, || pairs.iter().any(|it| it.is_finished()));
        is_over.store(true, Ordering::Relaxed);
        for (pair, ends) in pairs.into_iter().zip(PAIRS) {
            let tally = pair.join().ok().context("a driver failed")??;
            println!("{:?}: {tally:?}", ends.map(|end| end.0));
        }
        samples
    })?;
    println!("{} packets in {:.0?}", sum(server, "ports", "frames_in")?, start.elapsed());
    println!("{} of them met a fault", sum(server, "faults", "hits")?);
    ensure!(sum(server, "nics", "crashes")? == 0, "a plugin crashed");
    for (column, what) in ["KiB of memory", "descriptors"].into_iter().enumerate() {
        // The first third is for warming up.
        let third = |index| {
            let samples = &samples[samples.len() * index / 3..][..(samples.len() / 3).max(1)];
            let mut values = Vec::from_iter(samples.iter().map(|sample| sample[column]));
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        println!("{what}, in each third: {:?}", [0, 1, 2].map(third));
        ensure!(third(2) <= third(1) * ALLOWED_GROWTH, "its {what} grew");
    }
    Ok(())
}

/// Returns samples of the server's anonymous memory and descriptors.
fn watch(server: &Server, packets: u64, has_failed: impl Fn() -> bool) -> Result<Vec<[f64; 2]>> {
    let (process, mut samples) = (server.process().to_string(), Vec::new());
    loop {
        thread::sleep(SAMPLE_INTERVAL);
        let descriptors = fs::read_dir(format!("/proc/{process}/fd"))?.count();
        samples.push([status_kib(&process, &["RssAnon"]), descriptors as f64]);
        let carried = sum(server, "ports", "frames_in")?;
        if samples.len() % 60 == 0 {
            println!("{carried} packets so far, with {} KiB", samples[samples.len() - 1][0]);
        }
        if has_failed() || carried >= packets {
            return Ok(samples);
        }
    }
}

fn sum(server: &Server, request: &str, column: &str) -> Result<u64> {
    let rows = server.ask(&[request])?;
    rows.iter().map(|row| row[column].as_u64().with_context(|| format!("no {column}"))).sum()
}
