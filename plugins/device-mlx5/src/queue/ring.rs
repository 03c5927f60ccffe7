//! A ring of bytes on scattered guest pages, and the doorbell record that goes with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use crate::error::{Refusal::*, Result, ensure};
use crate::layout::wq;
use crate::limits;

/// Queues give their page size relative to 4 KiB.
pub const LOG_BASE_PAGE: u8 = 12;
/// They give their offset in the first page in 64ths of it.
const LOG_PAGE_FRACTIONS: u8 = 6;
const LOG_LARGEST_PAGE: u8 = 52;
/// The most that one access to the bus may move.
const LONGEST_RUN: u32 = 1 << 20;

/// Counts the pages of all rings, to bound the memory that their addresses take.
#[derive(Default)]
pub struct PageQuota(Arc<AtomicUsize>);

/// Gives its pages back when dropped.
pub struct Lease(Arc<AtomicUsize>, usize);

impl PageQuota {
    pub fn lease(&self, pages: usize) -> Result<Lease> {
        let total = self.0.load(Relaxed) + pages;
        ensure!(
            total <= limits::RING_PAGES,
            NoResources,
            "rings and umems would have {total} pages"
        );
        self.0.store(total, Relaxed);
        Ok(Lease(self.0.clone(), pages))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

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

    /// The ring of `1 << log_size` bytes that starts `offset` bytes into the buffer.
    pub fn ring(&self, quota: &PageQuota, offset: u32, log_size: u8) -> Result<Ring> {
        let size: u32 = 1 << log_size;
        let (pages, start) = self.pages(offset.into(), size.into())?;
        let _lease = quota.lease(pages.len())?;
        Ok(Ring { pages: pages.collect(), start, size, log_page: self.log_page, _lease })
    }
}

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

/// The word of guest memory in which the driver keeps its counter for a ring.
#[derive(Clone, Copy)]
pub struct Record(u64);

impl Record {
    /// For a receive ring or a CQ.
    pub fn first_word(address: u64) -> Self {
        Self(address)
    }

    /// For a send ring.
    pub fn second_word(address: u64) -> Self {
        Self(address.wrapping_add(4))
    }

    pub fn read(self, host: &mut dyn Host) -> Option<u32> {
        host.read_word(self.0).map(|word| u32::from_be_bytes(word.to_le_bytes()))
    }
}

/// A send or receive ring: the driver produces entries, and the device consumes them.
pub struct WorkRing {
    pub bytes: Ring,
    pub record: Record,
    pub log_stride: u8,
    pub consumer: u16,
}

/// Why a work ring cannot be used.
pub type Broken = (Rule, &'static str);

impl WorkRing {
    pub fn new(quota: &PageQuota, buffer: &Buffer, shape: Shape, record: Record) -> Result<Self> {
        let Shape { offset, log_entries, log_stride } = shape;
        let fits = log_entries <= limits::LOG_WORK_QUEUE_SIZE;
        ensure!(fits, LimitExceeded, "a ring of 2^{log_entries} entries");
        let bytes = buffer.ring(quota, offset, log_entries + log_stride)?;
        Ok(Self { bytes, record, log_stride, consumer: 0 })
    }

    pub fn log_entries(&self) -> u8 {
        self.bytes.size().ilog2() as u8 - self.log_stride
    }

    /// For a query.
    pub fn producer(&self, host: &mut dyn Host) -> u16 {
        self.record.read(host).unwrap_or(0) as u16
    }

    /// Brings the `wq` part of a query's answer up to date.
    pub fn describe(&self, host: &mut dyn Host, context: &mut [u8]) {
        wq::SW_COUNTER.set(context, self.producer(host).into());
        wq::HW_COUNTER.set(context, self.consumer.into());
    }

    /// How many entries the driver has posted that the device has not yet taken.
    pub fn posted(&self, host: &mut dyn Host) -> std::result::Result<u16, Broken> {
        let producer = self
            .record
            .read(host)
            .ok_or((Rule::UnmappedDma, "its doorbell record is not mapped"))?;
        let posted = (producer as u16).wrapping_sub(self.consumer);
        if posted > 1 << self.log_entries() {
            return Err((Rule::QueueOverrun, "more entries are posted than its ring holds"));
        }
        Ok(posted)
    }

    pub fn offset(&self, entry: u16) -> u32 {
        u32::from(entry) << self.log_stride
    }

    pub fn read(
        &self,
        host: &mut dyn Host,
        first: u16,
        count: u16,
    ) -> std::result::Result<Vec<u8>, Broken> {
        self.bytes
            .read(host, self.offset(first), self.offset(count))
            .ok_or((Rule::UnmappedDma, "its ring is not mapped"))
    }
}

/// Where a work ring lies in its buffer, and how large it is.
#[derive(Clone, Copy)]
pub struct Shape {
    pub offset: u32,
    pub log_entries: u8,
    pub log_stride: u8,
}

impl Shape {
    pub fn of_work_queue(context: &[u8]) -> Self {
        Self {
            offset: 0,
            log_entries: wq::LOG_WQ_SZ.get(context),
            log_stride: wq::LOG_WQ_STRIDE.get(context),
        }
    }
}
