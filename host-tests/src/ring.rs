//! What completion queues and event queues have in common.

use std::cell::Cell;

use mlx5_layout::cqe64;

use crate::ram::Ram;

pub const ENTRY: u64 = 64;

/// A ring that the device fills, and in which an entry's last bit tells the lap.
pub(crate) struct Ring {
    pub address: u64,
    log_size: u8,
    pub consumer: Cell<u32>,
}

impl Ring {
    pub fn new(address: u64, log_size: u8) -> Self {
        Self { address, log_size, consumer: Cell::default() }
    }

    pub fn size(&self) -> u64 {
        ENTRY << self.log_size
    }

    pub fn clear(&self, ram: &Ram) {
        self.consumer.set(0);
        (1..=1 << self.log_size).for_each(|end| ram.write(self.address + end * ENTRY - 1, &[0xf1]));
    }

    #[inline]
    pub fn take(&self, ram: &Ram) -> Option<[u8; ENTRY as usize]> {
        let index = self.consumer.get();
        let entry = ram.read(self.address + ((u64::from(index) * ENTRY) & (self.size() - 1)));
        let is_new = cqe64::OWNER.get(&entry) == ((index >> self.log_size) % 2 == 1);
        is_new.then(|| self.consumer.set(index.wrapping_add(1))).map(|()| entry)
    }
}
