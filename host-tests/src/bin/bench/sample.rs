//! How figures are taken, and the bare loop that most are compared with.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use mlx5_driver::{Endpoint, Link, Network};

pub const PACKET: usize = 4096;
pub const LARGE: usize = 1 << 20;
pub const LARGE_IN_FLIGHT: usize = 4;
const SAMPLE_TIME: Duration = Duration::from_millis(150);
const SAMPLES: usize = 9;

/// Calls `work`, which says how much it did, for one sample. Returns the amount per second.
pub fn rate(work: impl FnMut() -> usize) -> f64 {
    rate_over(SAMPLE_TIME, work)
}

pub fn rate_over(time: Duration, mut work: impl FnMut() -> usize) -> f64 {
    let (start, mut done) = (Instant::now(), 0);
    while start.elapsed() < time {
        done += work();
    }
    done as f64 / start.elapsed().as_secs_f64()
}

pub fn gbps(per_second: f64, size: usize) -> f64 {
    per_second * (size * 8) as f64 / 1e9
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The medians of measurements that take turns, so that a noisy moment hits them all.
pub fn try_medians<const N: usize>(
    mut sample: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let samples = (0..SAMPLES).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|column| median(samples.iter().map(|row| row[column]).collect())))
}

pub fn medians<const N: usize>(mut sample: impl FnMut() -> [f64; N]) -> [f64; N] {
    try_medians(|| Ok(sample())).expect("no sample fails")
}

/// Gives both ends' buffers their pages.
pub fn fill(here: &Endpoint, there: &Endpoint) {
    [here, there].iter().for_each(|end| end.region.write(0, &vec![7; LARGE]));
}

/// Buffers for the bare loop, where the work to compare it with has none in this process.
pub fn filled_pair() -> (Endpoint, Endpoint) {
    let network = Network::new();
    let (here, there) = Endpoint::pair(&network.add_nic(0), &network.add_nic(1), Link::default());
    fill(&here, &there);
    (here, there)
}

/// Packets per second: each is copied into a frame, checksummed twice, and copied out.
pub fn bare_loop(from: &Endpoint, to: &Endpoint) -> f64 {
    let (source, target) = (from.region.piece(0, LARGE).address, to.region.piece(0, LARGE).address);
    let mut frame = [0; PACKET];
    rate(|| {
        for offset in (0..LARGE as u64).step_by(PACKET) {
            from.driver.ram().read_into(source + offset, &mut frame);
            black_box(crc32fast::hash(black_box(&frame)));
            black_box(crc32fast::hash(black_box(&frame)));
            to.driver.ram().write(target + offset, &frame);
        }
        LARGE / PACKET
    })
}
