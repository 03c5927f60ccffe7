//! Memory on the card. The CPU reaches it through the end of BAR 0, and RDMA through keys.

use std::collections::BTreeMap;

use wasmnic_plugin::device::Host;

use crate::bar::PAGE_SIZE;
use crate::command::Command;
use crate::config::Feature;
use crate::error::{Refusal::*, Result, bail, ensure, error};
use crate::layout::{alloc_memic_in, alloc_memic_out, dealloc_memic_in};
use crate::limits::{BAR_PAGES, DEVICE_MEMORY_PAGES};
use crate::nic::Nic;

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
}

pub fn allocate(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    nic.config.require(Feature::DeviceMemory)?;
    let memory = &mut nic.device_memory;
    let start = alloc_memic_in::RANGE_START_ADDR.get(&command.input);
    let size = alloc_memic_in::MEMIC_SIZE.get(&command.input);
    let end = start.saturating_add(size.into());
    let fits = size > 0 && start >= START && end <= START + u64::from(SIZE);
    ensure!(fits, BadParameter, "{size} bytes at {start:#x}");
    if memory.allocated.range(..end).next_back().is_some_and(|(_, &taken)| taken > start) {
        bail!(NoResources, "{start:#x} is taken");
    }
    let base = *memory.base.get_or_insert_with(|| host.own_memory(SIZE));
    host.write(base + (start - START), &vec![0; size as usize]);
    memory.allocated.insert(start, end);
    alloc_memic_out::MEMIC_START_ADDR.set(&mut command.output, start);
    Ok(())
}

pub fn free(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let start = dealloc_memic_in::MEMIC_START_ADDR.get(&command.input);
    let freed = nic.device_memory.allocated.remove(&start);
    freed.map(drop).ok_or_else(|| error!(BadResource, "no device memory starts at {start:#x}"))
}
