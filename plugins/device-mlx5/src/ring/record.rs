//! Doorbell records.

use wasmnic_plugin::device::Host;

/// Where the driver's counter for a ring is.
#[derive(Clone, Copy)]
pub struct Record(u64);

impl Record {
    /// For a receive ring or a CQ.
    pub fn first_word(address: u64) -> Self {
        Self(address)
    }

    /// For a send ring.
    pub fn second_word(address: u64) -> Self {
        Self(address.wrapping_add(4))
    }

    pub fn read(self, host: &mut dyn Host) -> Option<u32> {
        host.read_word(self.0).map(u32::swap_bytes)
    }
}
