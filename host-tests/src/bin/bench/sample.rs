//! How figures are taken, and the bare loop that most are compared with.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use mlx5_driver::{Endpoint, Link, Network};

pub const PACKET: usize = 4096;
pub const LARGE: usize = 1 << 20;
pub const LARGE_IN_FLIGHT: usize = 4;
const SAMPLE_TIME: Duration = Duration::from_millis(150);
pub const TURNS: usize = 9;

/// A figure, and its reference.
pub type Pair = (f64, f64);

/// Anywhere on the stack it may lie 16 bytes off a page, and a Zen 3 then copies 8 times slower.
#[repr(align(64))]
struct Frame([u8; PACKET]);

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

/// Each turn takes some figures, and a reference for each. Returns for each the pair with the
/// median ratio: the machine's speed changes from turn to turn, but less so within one.
pub fn try_median_pairs<const N: usize>(
    mut turn: impl FnMut() -> Result<[Pair; N]>,
) -> Result<[Pair; N]> {
    let mut turns = (0..TURNS).map(|_| turn()).collect::<Result<Vec<_>>>()?;
    let ratio = |(figure, reference): Pair| figure / reference;
    Ok(std::array::from_fn(|at| {
        turns.sort_by(|a, b| ratio(a[at]).total_cmp(&ratio(b[at])));
        turns[TURNS / 2][at]
    }))
}

pub fn median_pairs<const N: usize>(mut turn: impl FnMut() -> [Pair; N]) -> [Pair; N] {
    try_median_pairs(|| Ok(turn())).expect("no turn fails")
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
    let Frame(frame) = &mut Frame([0; PACKET]);
    rate(|| {
        for offset in (0..LARGE as u64).step_by(PACKET) {
            from.driver.ram().read_into(source + offset, frame);
            black_box(crc32fast::hash(black_box(&*frame)));
            black_box(crc32fast::hash(black_box(&*frame)));
            to.driver.ram().write(target + offset, frame);
        }
        LARGE / PACKET
    })
}
