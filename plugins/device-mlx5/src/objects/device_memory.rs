//! Memory on the card. The CPU reaches it through the end of BAR 0, and RDMA through keys.
//!
//! Before it lies a window for each atomic operation, in which an access to a byte is that operation
//! on the byte behind it.

use std::collections::BTreeMap;

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure, error};
use wasmnic_plugin::device::Host;

use crate::base::limits::{BAR_PAGES, DEVICE_MEMORY_OPERATIONS, DEVICE_MEMORY_PAGES, PAGE_SIZE};

/// In BAR 0, which is also how commands address it.
pub const START: u64 = (BAR_PAGES - DEVICE_MEMORY_PAGES) as u64 * PAGE_SIZE;
pub const SIZE: u32 = DEVICE_MEMORY_PAGES * PAGE_SIZE as u32;
pub const WINDOWS: u64 = START - (DEVICE_MEMORY_OPERATIONS * SIZE) as u64;

const INCREMENT: u64 = 0;
const TEST_AND_SET: u64 = 1;

#[derive(Default)]
pub struct DeviceMemory {
    /// The bus address of the emulator's memory, from the first allocation on.
    base: Option<u64>,
    /// The start and end of each allocation.
    allocated: BTreeMap<u64, u64>,
}

impl DeviceMemory {
    pub fn is_in_use(&self) -> bool {
        !self.allocated.is_empty()
    }

    /// Nothing unless the range lies in one allocation.
    pub fn bus_address(&self, start: u64, length: u64) -> Option<u64> {
        let (_, &end) = self.allocated.range(..=start).next_back()?;
        self.base.filter(|_| start.saturating_add(length) <= end).map(|base| base + (start - START))
    }

    /// Where in BAR 0 this operation on an allocation is.
    pub fn window(&self, start: u64, operation: u8) -> Result<u64> {
        ensure!(
            self.allocated.contains_key(&start),
            BadResource,
            "no device memory starts at {start:#x}"
        );
        let is_known = u32::from(operation) < DEVICE_MEMORY_OPERATIONS;
        ensure!(is_known, BadParameter, "operation {operation} is not supported");
        Ok(start - START + WINDOWS + u64::from(operation) * u64::from(SIZE))
    }

    /// The bus address and the value of the byte that an access to this operation's window is for.
    fn operand(&self, host: &mut dyn Host, operation: u64, offset: u64) -> Option<(u64, u8)> {
        let inside = offset.checked_sub(WINDOWS + operation * u64::from(SIZE))?;
        let address = self.bus_address(START + inside, 1)?;
        Some((address, host.read(address, 1)?[0]))
    }

    pub fn read(&self, host: &mut dyn Host, offset: u64, size: usize) -> Option<Vec<u8>> {
        if offset >= START {
            return host.read(self.bus_address(offset, size as u64)?, size as u32);
        }
        let (address, value) = self.operand(host, TEST_AND_SET, offset).filter(|_| size == 1)?;
        host.write(address, &[1]).then(|| vec![value])
    }

    pub fn write(&self, host: &mut dyn Host, offset: u64, bytes: &[u8]) {
        if let Some(address) = self.bus_address(offset, bytes.len() as u64) {
            host.write(address, bytes);
        } else if let (Some((address, value)), &[addend]) =
            (self.operand(host, INCREMENT, offset), bytes)
        {
            host.write(address, &[value.wrapping_add(addend)]);
        }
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
