//! Flow counters: single ones, and above those the blocks of consecutive ones.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::quota::Quota;
use firmware::table::{Kept, Table};
use wasmnic_plugin::device::Host;

use crate::base::limits::{COUNTERS_PER_BLOCK, FLOW_COUNTERS};
use crate::base::number::{CounterBlock, FlowCounterId};

/// What a driver counts a block in.
pub const COUNTERS_PER_BULK_UNIT: u32 = 128;

pub struct FlowCounters {
    pub singles: Table<FlowCounterId, ()>,
    /// With the number of counters in each.
    pub blocks: Table<CounterBlock, u32>,
}

fn block_of(id: u32) -> Option<CounterBlock> {
    (id > FLOW_COUNTERS.into()).then_some(CounterBlock(id / COUNTERS_PER_BLOCK))
}

impl FlowCounters {
    pub fn new(bytes: &Quota) -> Self {
        Self { singles: Table::new(bytes), blocks: Table::new(bytes) }
    }

    /// Returns the first.
    pub fn allocate(&mut self, host: &mut dyn Host, count: u32) -> Result<u32> {
        ensure!(count <= COUNTERS_PER_BLOCK, LimitExceeded, "{count} counters at once");
        let first = match count {
            1 => self.singles.insert((), Kept::default())?.0,
            _ => self.blocks.insert(count, Kept::default())?.0 * COUNTERS_PER_BLOCK,
        };
        (first..first + count).for_each(|id| host.clear_flow_counter(id));
        Ok(first)
    }

    pub fn known(&self, id: u32) -> Result<u32> {
        let Some(block) = block_of(id) else { return self.singles.known(id).map(u32::from) };
        let is_in_block = id % COUNTERS_PER_BLOCK < *self.blocks.get(block)?;
        ensure!(is_in_block, BadResource, "counter {id:#x} lies past its block");
        Ok(id)
    }

    pub fn free(&mut self, id: u32) -> Result {
        match block_of(id).filter(|_| id.is_multiple_of(COUNTERS_PER_BLOCK)) {
            Some(block) => self.blocks.remove(block).map(drop),
            None => self.singles.remove(id.into()),
        }
    }
}
