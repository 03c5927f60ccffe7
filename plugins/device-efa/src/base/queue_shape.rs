//! Every queue of efa's is one block of memory, with a power of two of entries.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::producer::{Phase, Producer};
use firmware::quota::Quota;
use firmware::ring::Ring;

#[derive(Clone, Copy)]
pub struct QueueShape {
    pub address: u64,
    pub entries: u32,
    pub entry_size: u32,
}

impl QueueShape {
    /// Its entries must have one of these sizes.
    pub fn ring(self, sizes: &[usize], most_entries: u32) -> Result<Ring> {
        let Self { address, entries, entry_size } = self;
        let is_known = sizes.contains(&(entry_size as usize));
        ensure!(is_known, BadParameter, "entries of {entry_size} bytes");
        let fits = entries.is_power_of_two() && entries <= most_entries;
        ensure!(fits, BadParameter, "a queue of {entries} entries");
        // The count of queues is limited, and each has one page.
        Ring::contiguous(&Quota::new(1, "pages"), address, (entries * entry_size).ilog2() as u8)
    }

    pub fn producer(self, sizes: &[usize], most_entries: u32, phase: Phase) -> Result<Producer> {
        Producer::new(self.ring(sizes, most_entries)?, self.entry_size, phase)
    }
}
