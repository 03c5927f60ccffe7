//! Memory on the card. The CPU reaches it through the end of BAR 0, and RDMA through keys.

use std::collections::BTreeMap;

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure, error};
use wasmnic_plugin::device::Host;

use crate::base::limits::{BAR_PAGES, DEVICE_MEMORY_PAGES, PAGE_SIZE};

/// In BAR 0, which is also how commands address it.
pub const START: u64 = (BAR_PAGES - DEVICE_MEMORY_PAGES) as u64 * PAGE_SIZE;
pub const SIZE: u32 = DEVICE_MEMORY_PAGES * PAGE_SIZE as u32;

#[derive(Default)]
pub struct DeviceMemory {
    /// The bus address of the emulator's memory, from the first allocation on.
    base: Option<u64>,
    /// The start and end of each allocation.
    allocated: BTreeMap<u64, u64>,
}

impl DeviceMemory {
    /// Nothing unless the range lies in one allocation.
    pub fn bus_address(&self, start: u64, length: u64) -> Option<u64> {
        let (_, &end) = self.allocated.range(..=start).next_back()?;
        self.base.filter(|_| start.saturating_add(length) <= end).map(|base| base + (start - START))
    }

    pub fn allocate(&mut self, host: &mut dyn Host, start: u64, size: u32) -> Result {
        let end = start.saturating_add(size.into());
        let fits = size > 0 && start >= START && end <= START + u64::from(SIZE);
        ensure!(fits, BadParameter, "{size} bytes at {start:#x}");
        if self.allocated.range(..end).next_back().is_some_and(|(_, &taken)| taken > start) {
            bail!(NoResources, "{start:#x} is taken");
        }
        let base = *self.base.get_or_insert_with(|| host.own_memory(SIZE));
        host.write(base + (start - START), &vec![0; size as usize]);
        self.allocated.insert(start, end);
        Ok(())
    }

    pub fn free(&mut self, start: u64) -> Result {
        let freed = self.allocated.remove(&start);
        freed.map(drop).ok_or_else(|| error!(BadResource, "no device memory starts at {start:#x}"))
    }
}
