//! The list of pages that a ring or a key lies on.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::quota::Quota;
use firmware::ring::Ring;

/// Queues give their page size relative to 4 KiB.
pub const LOG_BASE_PAGE: u8 = 12;
/// They give their offset in the first page in 64ths of it.
const LOG_PAGE_FRACTIONS: u8 = 6;
const LOG_LARGEST_PAGE: u8 = 52;

/// Guest memory as a command describes it.
pub struct Buffer<'a> {
    pub page_list: &'a [u8],
    pub log_page: u8,
    /// In bytes from the start of the first page.
    pub start: u64,
    pub is_writable: bool,
}

impl<'a> Buffer<'a> {
    /// Takes the page size and the offset in the units of a queue's context.
    pub fn listed(page_list: &'a [u8], log_page_size: u8, page_offset: u8) -> Self {
        let log_page = log_page_size + LOG_BASE_PAGE;
        let start = u64::from(page_offset).unbounded_shl((log_page - LOG_PAGE_FRACTIONS).into());
        Self { page_list, log_page, start, is_writable: true }
    }

    /// The `1 << log_size` bytes from `offset` on.
    pub fn ring(&self, quota: &Quota, offset: u32, log_size: u8) -> Result<Ring> {
        let (pages, start) = self.pages(offset.into(), 1 << log_size)?;
        Ring::new(quota, pages, self.log_page, start, log_size)
    }

    /// The pages of a range of the buffer, and where it starts in the first.
    pub fn pages(
        &self,
        offset: u64,
        size: u64,
    ) -> Result<(impl ExactSizeIterator<Item = u64>, u64)> {
        let log_page = self.log_page;
        ensure!(log_page <= LOG_LARGEST_PAGE, BadParameter, "pages of 2^{log_page} bytes");
        let start = self.start.saturating_add(offset);
        let last = start.saturating_add(size.saturating_sub(1)) >> log_page;
        let (listed, _) = self.page_list.as_chunks();
        ensure!(last < listed.len() as u64, BadInputLength, "it ends past its page list");
        let pages = listed[(start >> log_page) as usize..=last as usize].iter();
        Ok((pages.copied().map(u64::from_be_bytes), start % (1 << log_page)))
    }
}
