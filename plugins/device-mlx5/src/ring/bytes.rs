//! A ring of bytes on scattered guest pages.

use wasmnic_plugin::device::Host;

use super::buffer::Buffer;
use crate::base::error::Result;
use crate::base::quota::{Lease, Quota};

/// The most that one access to the bus may move.
const LONGEST_RUN: u32 = 1 << 20;

/// Offsets wrap at its size, which is a power of two.
pub struct Ring {
    pages: Box<[u64]>,
    /// Where the ring starts in its first page.
    start: u64,
    size: u32,
    log_page: u8,
    _lease: Lease,
}

impl Ring {
    /// The `1 << log_size` bytes that start `offset` bytes into the buffer.
    pub fn new(quota: &Quota, buffer: &Buffer, offset: u32, log_size: u8) -> Result<Self> {
        let size: u32 = 1 << log_size;
        let (pages, start) = buffer.pages(offset.into(), size.into())?;
        let _lease = quota.lease(pages.len())?;
        Ok(Self { pages: pages.collect(), start, size, log_page: buffer.log_page, _lease })
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// Whether each entry of this size lies within one page.
    pub fn is_aligned(&self, entry_size: u32) -> bool {
        self.start.is_multiple_of(entry_size.into())
    }

    /// The bus address and length of each piece of a range.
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
            let wanted = length.min(self.size - offset).min(LONGEST_RUN);
            let run = u64::from(wanted).min(page_size - in_page) as u32;
            offset += run;
            length -= run;
            Some((page.wrapping_add(in_page), run))
        })
    }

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
    /// Each ends with its owner bit.
    pub fn publish(&self, host: &mut dyn Host, index: u32, entries: &[u8], size: u32) -> bool {
        let mut rest = entries;
        self.runs(index.wrapping_mul(size), entries.len() as u32).all(|(address, length)| {
            let run;
            (run, rest) = rest.split_at(length as usize);
            host.publish(address, run, size, size - 1)
        })
    }
}
