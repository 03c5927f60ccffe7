//! A ring that the device fills, and in which one bit tells the driver that an entry is new.

use wasmnic_plugin::device::Host;
use wasmnic_spec::Field;

use crate::ensure;
use crate::error::{Refusal::*, Result};
use crate::ring::Ring;

/// The bit of an entry that flips with each lap. Some vendors call it the owner bit.
#[derive(Clone, Copy)]
pub struct Phase {
    byte: usize,
    mask: u8,
    on_first_lap: bool,
}

impl Phase {
    pub const fn new<const OFFSET: usize, const LITTLE: bool>(
        field: Field<bool, OFFSET, 1, LITTLE>,
        on_first_lap: bool,
    ) -> Self {
        let mask = if LITTLE { 1 << (OFFSET % 8) } else { 0x80 >> (OFFSET % 8) };
        Self { byte: field.byte_offset(), mask, on_first_lap }
    }

    /// Marks the entry with this free-running index, in a ring of `capacity` entries.
    #[inline]
    pub fn stamp(self, entry: &mut [u8], index: u32, capacity: u32) {
        let is_set = (index & capacity == 0) == self.on_first_lap;
        entry[self.byte] = entry[self.byte] & !self.mask | if is_set { self.mask } else { 0 };
    }
}

pub struct Producer {
    ring: Ring,
    entry_size: u32,
    phase: Phase,
    index: u32,
}

impl Producer {
    pub fn new(ring: Ring, entry_size: u32, phase: Phase) -> Result<Self> {
        let fits = entry_size.is_power_of_two() && entry_size <= ring.size();
        ensure!(
            fits && phase.byte < entry_size as usize,
            BadParameter,
            "entries of {entry_size} bytes"
        );
        ensure!(ring.is_aligned(entry_size), BadParameter, "its entries are not aligned");
        Ok(Self { ring, entry_size, phase, index: 0 })
    }

    /// Of the next entry. It runs on from lap to lap.
    #[inline]
    pub fn index(&self) -> u32 {
        self.index
    }

    /// In entries.
    #[inline]
    pub fn capacity(&self) -> u32 {
        self.ring.size() >> self.entry_size.ilog2()
    }

    /// Gives whole entries their phase, and writes them. False if the ring is not mapped.
    #[inline]
    pub fn push(&mut self, host: &mut dyn Host, entries: &mut [u8]) -> bool {
        let (first, capacity) = (self.index, self.capacity());
        for entry in entries.chunks_exact_mut(self.entry_size as usize) {
            self.phase.stamp(entry, self.index, capacity);
            self.index = self.index.wrapping_add(1);
        }
        self.ring.publish(host, first, entries, self.entry_size, self.phase.byte as u32)
    }
}
