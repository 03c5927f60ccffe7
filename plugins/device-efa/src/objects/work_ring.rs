//! A queue that the driver fills. Its doorbell counts entries, in 16 bits.

use std::fmt::Display;

use firmware::error::Result;
use firmware::ring::Ring;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use crate::base::queue_shape::QueueShape;

/// Its entries have `SIZE` bytes. The default has room for none.
#[derive(Default)]
pub struct WorkRing<const SIZE: usize> {
    ring: Option<Ring>,
    produced: u16,
    consumed: u16,
}

impl<const SIZE: usize> WorkRing<SIZE> {
    pub fn new(shape: QueueShape, most_entries: u32) -> Result<Self> {
        Ok(Self { ring: Some(shape.ring(&[SIZE], most_entries)?), produced: 0, consumed: 0 })
    }

    /// It may have none.
    pub fn of_bytes(address: u64, bytes: u32, most_entries: u32) -> Result<Self> {
        let entry_size = SIZE as u32;
        let entries = if bytes.is_multiple_of(entry_size) { bytes / entry_size } else { 0 };
        match bytes {
            0 => Ok(Self::default()),
            _ => Self::new(QueueShape { address, entries, entry_size }, most_entries),
        }
    }

    pub fn capacity(&self) -> u32 {
        self.ring.as_ref().map_or(0, |ring| ring.size() / SIZE as u32)
    }

    pub fn waiting(&self) -> u32 {
        self.produced.wrapping_sub(self.consumed).into()
    }

    pub fn consumed(&self) -> u16 {
        self.consumed
    }

    pub fn ring_doorbell(&mut self, host: &mut dyn Host, count: u32, name: impl Display) {
        let (waiting, capacity) = ((count as u16).wrapping_sub(self.consumed), self.capacity());
        if u32::from(waiting) > capacity {
            let message = format!("{name} has room for {capacity} entries, and is given {waiting}");
            return host.report(Rule::QueueOverrun, &message);
        }
        self.produced = count as u16;
    }

    /// Up to `most` of the entries that wait, end to end. All are dropped if they are not mapped.
    pub fn peek(&mut self, host: &mut dyn Host, most: u32, name: impl Display) -> Vec<u8> {
        let count = self.waiting().min(most);
        let Some(ring) = self.ring.as_ref().filter(|_| count > 0) else { return Vec::new() };
        let (offset, length) = (u32::from(self.consumed) * SIZE as u32, count * SIZE as u32);
        ring.read(host, offset, length).unwrap_or_else(|| {
            host.report(Rule::UnmappedDma, &format!("{name} is not mapped"));
            self.consumed = self.produced;
            Vec::new()
        })
    }

    pub fn consume(&mut self, count: usize) {
        self.consumed = self.consumed.wrapping_add(count as u16);
    }

    pub fn rewind(&mut self) {
        (self.produced, self.consumed) = (0, 0);
    }
}
