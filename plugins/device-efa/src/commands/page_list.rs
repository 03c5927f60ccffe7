//! The three forms of REG_MR's list of pages: inline, one array, or an array on scattered pages,
//! which chained chunks point to.

use efa_layout::{aq_common_desc, ctrl_buff_info, reg_mr_cmd};
use firmware::error::{Refusal::*, Result, granted};
use firmware::pages::read_addresses;
use firmware::{ensure, error};
use wasmnic_plugin::device::Host;

const ADDRESS_SIZE: usize = size_of::<u64>();
const CHUNK_SIZE: usize = 4096;
const ADDRESSES_PER_PAGE: usize = CHUNK_SIZE / ADDRESS_SIZE;
/// A full chunk's link to the next follows these.
const POINTERS_PER_CHUNK: usize = (CHUNK_SIZE - ctrl_buff_info::SIZE) / ADDRESS_SIZE;

/// Gives the emulator's key with this index the `count` pages that the command lists.
pub fn load(host: &mut dyn Host, command: &[u8], index: u32, count: usize, shift: u8) -> Result {
    let (list, mut loader) =
        (reg_mr_cmd::PBL.of(command), Loader { host, index, shift, done: 0, count });
    if !aq_common_desc::CTRL_DATA.get(command) {
        let inline = list.as_chunks().0.get(..count);
        let inline =
            inline.ok_or_else(|| error!(BadInputLength, "{count} pages cannot be inline"))?;
        return loader.put(&Vec::from_iter(inline.iter().copied().map(u64::from_le_bytes)));
    }
    let (address, length) = (ctrl_buff_info::ADDRESS.get(list), ctrl_buff_info::LENGTH.get(list));
    if aq_common_desc::CTRL_DATA_INDIRECT.get(command) {
        return loader.follow_chunks(address);
    }
    let is_covered = length as usize / ADDRESS_SIZE >= count;
    ensure!(is_covered, BadInputLength, "a list of {length} bytes for {count} pages");
    while loader.left() > 0 {
        loader.read_page(address.wrapping_add((loader.done * ADDRESS_SIZE) as u64))?;
    }
    Ok(())
}

struct Loader<'a> {
    host: &'a mut dyn Host,
    index: u32,
    shift: u8,
    done: usize,
    count: usize,
}

impl Loader<'_> {
    fn left(&self) -> usize {
        self.count - self.done
    }

    /// The region's length says how long each chunk is.
    fn follow_chunks(&mut self, mut chunk: u64) -> Result {
        loop {
            let pointers = self.left().div_ceil(ADDRESSES_PER_PAGE).min(POINTERS_PER_CHUNK);
            for page in read_addresses(self.host, chunk, pointers)? {
                self.read_page(page)?;
            }
            if self.left() == 0 {
                return Ok(());
            }
            let link = POINTERS_PER_CHUNK * ADDRESS_SIZE + ctrl_buff_info::ADDRESS.byte_offset();
            chunk = read_addresses(self.host, chunk.wrapping_add(link as u64), 1)?[0];
        }
    }

    fn read_page(&mut self, address: u64) -> Result {
        let count = self.left().min(ADDRESSES_PER_PAGE);
        let pages = read_addresses(self.host, address, count)?;
        self.put(&pages)
    }

    fn put(&mut self, pages: &[u64]) -> Result {
        let are_aligned = pages.iter().all(|page| page.is_multiple_of(1 << self.shift));
        ensure!(are_aligned, BadParameter, "a page is not aligned to 2^{} bytes", self.shift);
        granted(self.host.put_pages(self.index, self.done as u32, pages))?;
        self.done += pages.len();
        Ok(())
    }
}
