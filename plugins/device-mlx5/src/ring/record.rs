//! Doorbell records.

use wasmnic_plugin::device::Host;

/// Where the driver's counter for a ring is.
#[derive(Clone, Copy)]
pub enum Record {
    InMemory(u64),
    /// A send ring may do without memory: this is what its latest doorbell has implied.
    Rung(u16),
}

impl Record {
    /// For a receive ring or a CQ.
    pub fn first_word(address: u64) -> Self {
        Self::InMemory(address)
    }

    /// For a send ring.
    pub fn second_word(address: u64) -> Self {
        Self::InMemory(address.wrapping_add(4))
    }

    pub fn read(self, host: &mut dyn Host) -> Option<u32> {
        match self {
            Self::InMemory(address) => host.read_word(address).map(u32::swap_bytes),
            Self::Rung(counter) => Some(counter.into()),
        }
    }
}
