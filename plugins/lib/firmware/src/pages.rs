//! Lists of pages in guest memory.

use wasmnic_plugin::device::Host;

use crate::error::{Refusal::*, Result};
use crate::{ensure, error};

/// The most that one access to the bus may move.
pub const LONGEST_ACCESS: u32 = 1 << 20;

const ADDRESS_SIZE: usize = size_of::<u64>();

/// Reads an array of little-endian bus addresses, such as one level of a page table.
pub fn read_addresses(host: &mut dyn Host, address: u64, count: usize) -> Result<Vec<u64>> {
    let fits = count <= LONGEST_ACCESS as usize / ADDRESS_SIZE;
    ensure!(fits, LimitExceeded, "a list of {count} pages");
    let bytes = host
        .read(address, (count * ADDRESS_SIZE) as u32)
        .ok_or_else(|| error!(BadParameter, "its list of pages at {address:#x} is not mapped"))?;
    Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}
