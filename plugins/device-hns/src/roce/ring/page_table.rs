//! Page tables of up to three levels, which rings and keys share the form of.

use std::ops::Range;

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::pages::read_addresses;
use firmware::quota::Quota;
use firmware::ring::Ring;
use wasmnic_plugin::device::Host;

/// Contexts give the logarithm of a page's size less this.
pub const LOG_SMALLEST_PAGE: u8 = 12;
/// Contexts give a table's address in units of one entry.
const LOG_ENTRY: u8 = 3;
const LOG_LARGEST_RING: u8 = 26;

#[derive(Clone, Copy)]
pub struct PageTable {
    root: u64,
    /// With none, the pages lie in a row from the root on.
    levels: u8,
    /// Of the number of entries in a table below the root.
    log_entries: u8,
    log_page: u8,
}

impl PageTable {
    /// Takes the fields as a context has them.
    pub fn new(base: u64, hops: u8, table_size: u8, page_size: u8) -> Self {
        Self {
            root: base << LOG_ENTRY,
            levels: hops,
            log_entries: table_size + LOG_SMALLEST_PAGE - LOG_ENTRY,
            log_page: page_size + LOG_SMALLEST_PAGE,
        }
    }

    pub fn list(address: u64, page_size: u8) -> Self {
        Self { root: address, ..Self::new(0, 1, 0, page_size) }
    }

    pub fn log_page(&self) -> u8 {
        self.log_page
    }

    /// The addresses of these pages.
    pub fn read(&self, host: &mut dyn Host, pages: Range<u32>) -> Result<Vec<u64>> {
        let pages = u64::from(pages.start)..pages.end.into();
        if self.levels == 0 {
            return Ok(pages.map(|page| self.root.wrapping_add(page << self.log_page)).collect());
        }
        let mut found = Vec::new();
        self.walk(host, self.root, self.levels, pages, &mut found).map(|()| found)
    }

    pub fn ring(&self, host: &mut dyn Host, quota: &Quota, log_size: u8) -> Result<Ring> {
        ensure!(log_size <= LOG_LARGEST_RING, LimitExceeded, "a ring of 2^{log_size} bytes");
        let pages = self.read(host, 0..self.pages_of(log_size))?;
        Ring::new(quota, pages.into_iter(), self.log_page, 0, log_size)
    }

    /// A queue pair's rings share a root. This gives the table of the ring that follows one of
    /// this size, and has so many levels.
    pub fn after(&self, log_size: u8, hops: u8) -> Self {
        let entries = match self.levels {
            0 => 0,
            levels => u64::from(self.pages_of(log_size)).div_ceil(1 << self.log_span(levels)),
        };
        Self { root: self.root.wrapping_add(entries << LOG_ENTRY), levels: hops, ..*self }
    }

    pub fn has_levels(&self) -> bool {
        self.levels > 0
    }

    fn pages_of(&self, log_size: u8) -> u32 {
        1 << log_size.saturating_sub(self.log_page)
    }

    /// Of the number of pages that one entry stands for, in a table so many levels above them.
    fn log_span(&self, levels: u8) -> u8 {
        self.log_entries * (levels - 1)
    }

    fn walk(
        &self,
        host: &mut dyn Host,
        table: u64,
        levels: u8,
        pages: Range<u64>,
        found: &mut Vec<u64>,
    ) -> Result {
        let span = 1 << self.log_span(levels);
        let entries = pages.start / span..pages.end.div_ceil(span);
        let address = table.wrapping_add(entries.start << LOG_ENTRY);
        let mut addresses = read_addresses(host, address, (entries.end - entries.start) as usize)?;
        if levels == 1 {
            found.append(&mut addresses);
            return Ok(());
        }
        for (first, table) in entries.map(|entry| entry * span).zip(addresses) {
            let within = pages.start.saturating_sub(first)..(pages.end - first).min(span);
            self.walk(host, table, levels - 1, within, found)?;
        }
        Ok(())
    }
}
