//! A ring of bytes on scattered guest pages.

use wasmnic_plugin::device::Host;

use crate::ensure;
use crate::error::{Refusal::*, Result};
use crate::pages::LONGEST_ACCESS;
use crate::quota::{Lease, Quota};

/// Offsets wrap at its size, which is a power of two.
pub struct Ring {
    pages: Box<[u64]>,
    /// From the start of the first page.
    start: u64,
    size: u32,
    log_page: u8,
    _lease: Lease,
}

impl Ring {
    /// The `1 << log_size` bytes from `start` on, in pages of `1 << log_page` bytes. It takes the
    /// pages off the quota.
    pub fn new(
        quota: &Quota,
        pages: impl ExactSizeIterator<Item = u64>,
        log_page: u8,
        start: u64,
        log_size: u8,
    ) -> Result<Self> {
        ensure!(log_size < u32::BITS as u8, LimitExceeded, "a ring of 2^{log_size} bytes");
        ensure!(log_page < u64::BITS as u8, BadParameter, "pages of 2^{log_page} bytes");
        let size: u32 = 1 << log_size;
        let last_page = start.checked_add(u64::from(size - 1)).map(|last| last >> log_page);
        let is_covered = last_page.is_some_and(|page| page < pages.len() as u64);
        ensure!(is_covered, BadInputLength, "it ends past its page list");
        let _lease = quota.lease(pages.len())?;
        Ok(Self { pages: pages.collect(), start, size, log_page, _lease })
    }

    pub fn contiguous(quota: &Quota, address: u64, log_size: u8) -> Result<Self> {
        Self::new(quota, [address].into_iter(), log_size, 0, log_size)
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Whether each entry of this size lies within one page.
    pub fn is_aligned(&self, entry_size: u32) -> bool {
        self.start.is_multiple_of(entry_size.into()) && u64::from(entry_size) <= 1 << self.log_page
    }

    /// The bus address and length of each piece of a range.
    #[inline]
    pub fn runs(&self, mut offset: u32, mut length: u32) -> impl Iterator<Item = (u64, u32)> {
        let page_size = 1 << self.log_page;
        std::iter::from_fn(move || {
            if length == 0 {
                return None;
            }
            offset &= self.size - 1;
            let position = self.start + u64::from(offset);
            let page = self.pages[(position >> self.log_page) as usize];
            let in_page = position & (page_size - 1);
            let wanted = length.min(self.size - offset).min(LONGEST_ACCESS);
            let run = u64::from(wanted).min(page_size - in_page) as u32;
            offset += run;
            length -= run;
            Some((page.wrapping_add(in_page), run))
        })
    }

    #[inline]
    pub fn read(&self, host: &mut dyn Host, offset: u32, length: u32) -> Option<Vec<u8>> {
        let mut runs = self.runs(offset, length);
        let (address, length) = runs.next()?;
        let mut bytes = host.read(address, length)?;
        for (address, length) in runs {
            bytes.append(&mut host.read(address, length)?);
        }
        Some(bytes)
    }

    /// Writes whole entries from entry number `index` on. The ring must be aligned for them.
    #[inline]
    pub fn publish(
        &self,
        host: &mut dyn Host,
        index: u32,
        entries: &[u8],
        size: u32,
        polled_byte: u32,
    ) -> bool {
        let mut rest = entries;
        self.runs(index.wrapping_mul(size), entries.len() as u32).all(|(address, length)| {
            let run;
            (run, rest) = rest.split_at(length as usize);
            host.publish(address, run, size, polled_byte)
        })
    }
}
