//! Two NICs connect, exchange checked messages, and are upset in mid-transfer, again and again.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use fastrand::Rng;
use mlx5_driver::Server;

use crate::ends::{self, End, Operation, Vendor};

/// An end's memory begins with this much noise. As much follows in slots, which messages fill.
const NOISE: usize = 1 << 20;
const SLOT: usize = NOISE / 8;
const PAGE: usize = 4096;
const BATCHES: Range<usize> = 1..600;

#[derive(Debug, Default)]
pub struct Tally {
    messages: u64,
    bytes: u64,
    resets: u64,
    reloads: u64,
    disconnections: u64,
}

struct Pair {
    ends: [Box<dyn End>; 2],
    /// What each end's memory should hold.
    models: [Vec<u8>; 2],
}

pub fn run(
    server: &Server,
    index: u8,
    vendors: [Vendor; 2],
    is_over: &AtomicBool,
) -> Result<Tally> {
    let (rng, mut tally) = (&mut Rng::with_seed(index.into()), Tally::default());
    let nics = [2 * index, 2 * index + 1];
    while !is_over.load(Ordering::Relaxed) {
        let mut pair = Pair::new(ends::connect(server, nics, vendors, rng.u8(1..=5)), rng);
        for _ in (0..rng.usize(BATCHES)).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let completions = pair.post(rng, &mut tally);
            pair.check(completions)?;
        }

        pair.post(rng, &mut Tally::default());
        let victim = rng.usize(..2);
        match rng.u8(..3) {
            0 => {
                pair.ends[victim].reset();
                tally.resets += 1;
            }
            1 => {
                server.ask(&["reload", &format!("nic{}", nics[victim])])?;
                tally.reloads += 1;
            }
            _ => tally.disconnections += 1,
        }
    }
    Ok(tally)
}

impl Pair {
    fn new(ends: [Box<dyn End>; 2], rng: &mut Rng) -> Self {
        let models = ends.each_ref().map(|end| {
            let mut model = vec![0; 2 * NOISE];
            rng.fill(&mut model);
            end.fill(&model);
            model
        });
        Self { ends, models }
    }

    /// A message for each slot. Returns how many completions each end is due.
    fn post(&mut self, rng: &mut Rng, tally: &mut Tally) -> [usize; 2] {
        let mut completions = [0; 2];
        for slot in (NOISE..2 * NOISE).step_by(SLOT) {
            let longest = if rng.u8(..4) == 0 { 300 } else { SLOT };
            let (sender, length) = (rng.usize(..2), rng.usize(1..=longest));
            let (from, to) = (rng.usize(..=NOISE - length), slot + rng.usize(..=SLOT - length));
            let [source, target] = self.ends.get_disjoint_mut([sender, 1 - sender]).unwrap();
            match *rng.choice(source.operations()).unwrap() {
                Operation::Read => {
                    target.post(Operation::Read, to..to + length, source.name(from));
                    completions[1 - sender] += 1;
                }
                operation => {
                    if operation == Operation::Send {
                        target.receive(to..to + length);
                        completions[1 - sender] += 1;
                    }
                    source.post(operation, from..from + length, target.name(to));
                    completions[sender] += 1;
                }
            }
            let [source, target] = self.models.get_disjoint_mut([sender, 1 - sender]).unwrap();
            target[to..][..length].copy_from_slice(&source[from..][..length]);
            tally.messages += 1;
            tally.bytes += length as u64;
        }
        completions
    }

    /// It compares the slots whole, so a stray write shows too.
    fn check(&mut self, completions: [usize; 2]) -> Result<()> {
        for (end, count) in self.ends.iter_mut().zip(completions) {
            for status in (0..count).map(|_| end.wait()) {
                ensure!(status == 0, "a work entry ended with the status {status:#x}");
            }
        }
        let mut page = [0; PAGE];
        for (end, model) in self.ends.iter().zip(&self.models) {
            for offset in (NOISE..2 * NOISE).step_by(PAGE) {
                end.read(offset, &mut page);
                ensure!(page == model[offset..][..PAGE], "a byte after {offset:#x} is wrong");
            }
        }
        Ok(())
    }
}
