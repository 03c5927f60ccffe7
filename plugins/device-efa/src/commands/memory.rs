//! Memory regions. A region's local and remote keys are the same.

use efa_layout::{dereg_mr_cmd, reg_mr_cmd, reg_mr_resp};
use firmware::ensure;
use firmware::error::{Refusal::*, Result, granted};
use firmware::table::{Holds, Kept};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey, Paging};

use super::page_list;
use crate::base::limits;
use crate::base::number::KeyIndex;
use crate::objects::Function;

const VARIANT_BITS: u32 = u8::BITS;

pub fn register(
    function: &mut Function,
    host: &mut dyn Host,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    let mut holds = Holds::default();
    let pd = holds.add(&function.pds, reg_mr_cmd::PD.get(input))?;
    let (start, length) = (reg_mr_cmd::IOVA.get(input), reg_mr_cmd::MR_LENGTH.get(input));
    let (paging, pages) = paging(start, length, reg_mr_cmd::PHYS_PAGE_SIZE_SHIFT.get(input))?;
    function.registrations = function.registrations.wrapping_add(1);
    let variant = u32::from(function.registrations);
    let index = function.keys.insert_with(Kept::new(holds, &[]), |KeyIndex(index)| {
        let key = index << VARIANT_BITS | variant;
        granted(host.put_key(MemoryKey {
            key,
            valid: true,
            protection_domain: Some(pd.0),
            access: access(input),
            bound_to: None,
            start,
            length,
            layout: Layout::Paged(paging),
            takes_faults: false,
        }))?;
        page_list::load(host, input, index, pages, paging.shift)
            .inspect_err(|_| host.remove_key(index))?;
        Ok(key)
    })?;
    let key = *function.keys.get(index)?;
    reg_mr_resp::L_KEY.set(output, key);
    reg_mr_resp::R_KEY.set(output, key);
    Ok(())
}

/// Also says how many pages the region touches.
fn paging(start: u64, length: u64, shift: u8) -> Result<(Paging, usize)> {
    ensure!(limits::LOG_PAGE_SIZES.contains(&shift), BadParameter, "pages of 2^{shift} bytes");
    let is_a_range = length > 0 && start.checked_add(length).is_some();
    ensure!(is_a_range, BadParameter, "{length} bytes at {start:#x}");
    let offset = start % (1 << shift);
    let pages = (offset + length).div_ceil(1 << shift);
    ensure!(pages <= limits::PAGES_PER_KEY.into(), LimitExceeded, "a region of {pages} pages");
    Ok((Paging { shift, offset }, pages as usize))
}

fn access(input: &[u8]) -> Access {
    let mut access = Access::empty();
    access.set(Access::LOCAL_WRITE, reg_mr_cmd::LOCAL_WRITE_ENABLE.get(input));
    access.set(Access::REMOTE_WRITE, reg_mr_cmd::REMOTE_WRITE_ENABLE.get(input));
    access.set(Access::REMOTE_READ, reg_mr_cmd::REMOTE_READ_ENABLE.get(input));
    access
}

pub fn deregister(
    function: &mut Function,
    host: &mut dyn Host,
    input: &[u8],
    _: &mut [u8],
) -> Result {
    let key = dereg_mr_cmd::L_KEY.get(input);
    let index = KeyIndex(key >> VARIANT_BITS);
    ensure!(*function.keys.get(index)? == key, BadResource, "{key:#x} is an old key");
    function.keys.remove(index)?;
    host.remove_key(index.0);
    Ok(())
}
