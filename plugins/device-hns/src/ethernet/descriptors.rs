//! A ring of Ethernet descriptors, and the registers that place it.

use hns_layout::txd;
use wasmnic_plugin::device::Host;

const SIZE: u32 = txd::SIZE as u32;
/// The register holds the number of descriptors in these units, less one.
const UNIT: u32 = 8;
const MOST_UNITS: u32 = 1 << 12;

pub type Descriptor = [u8; txd::SIZE];

/// Its length need not be a power of two, so positions are counted from the last reset.
#[derive(Default)]
pub struct Descriptors {
    /// The halves of the address, and the length.
    pub registers: [u32; 3],
}

impl Descriptors {
    pub fn count(&self) -> u32 {
        (self.registers[2] % MOST_UNITS + 1) * UNIT
    }

    pub fn index(&self, position: u64) -> u32 {
        (position % u64::from(self.count())) as u32
    }

    pub fn address(&self, position: u64) -> u64 {
        let [low, high, _] = self.registers.map(u64::from);
        (high << u32::BITS | low).wrapping_add((self.index(position) * SIZE).into())
    }

    /// `count` is at most the ring's.
    pub fn read(&self, host: &mut dyn Host, first: u64, count: u32) -> Option<Vec<u8>> {
        let before_end = count.min(self.count() - self.index(first));
        let mut bytes = host.read(self.address(first), before_end * SIZE)?;
        if before_end < count {
            bytes.append(&mut host.read(self.address(0), (count - before_end) * SIZE)?);
        }
        Some(bytes)
    }
}
