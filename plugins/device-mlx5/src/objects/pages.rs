//! The pages of guest memory that a card borrows for its contexts.
//!
//! Ours live in the plugin, so a page only gets a stamp. But the driver has to give pages at start-up
//! and as objects are made, and gets them back, as with hardware. No command waits for them.

use std::collections::BTreeSet;

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Instant;

use crate::base::limits;
use crate::base::limits::PAGE_SIZE;

const BOOT_PAGES: usize = 6;
/// These last for the driver's own objects, so a probe that fails has no request under way.
const INIT_PAGES: usize = 32;
const OBJECTS_PER_PAGE: usize = 16;
/// Pages are asked for in multiples of this.
const BATCH: usize = 8;
/// Spare pages are offered only once objects have stopped going. A driver that is unloading cannot
/// send the command for a moment, and then frees pages without saying which.
const OFFER_DELAY: Instant = 500_000_000;
/// Their addresses must fit in a command's answer.
const LARGEST_OFFER: usize = limits::COMMAND_OUTPUT / 2 / size_of::<u64>();

#[derive(Default)]
pub struct Pages {
    held: BTreeSet<u64>,
    /// Only a driver that has asked what the device needs is expected to give any.
    has_queried: bool,
    /// From INIT_HCA to the teardown.
    is_running: bool,
    objects: usize,
    /// Asked for and not yet given, and offered and not yet taken.
    owed: usize,
    offered: usize,
    /// The driver has said that it cannot give what was asked.
    is_starved: bool,
    /// Whether to ask again all the same.
    retries: bool,
    offer_due: Option<Instant>,
}

impl Pages {
    pub fn count(&self) -> usize {
        self.held.len()
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.offer_due
    }

    fn needed(&self) -> usize {
        let for_objects = self.objects.div_ceil(OBJECTS_PER_PAGE).next_multiple_of(BATCH);
        BOOT_PAGES + for_objects.max(INIT_PAGES)
    }

    /// How many there will be once the driver has answered every request.
    fn expected(&self) -> usize {
        (self.count() + self.owed).saturating_sub(self.offered)
    }

    /// How many pages the driver is to give now.
    pub fn query(&mut self, for_boot: bool) -> usize {
        let wanted = if for_boot { BOOT_PAGES } else { self.needed() };
        let lacking = wanted.saturating_sub(self.count());
        (self.has_queried, self.owed) = (true, self.owed.max(lacking));
        lacking
    }

    pub fn start(&mut self) -> Result {
        ensure!(!self.is_running, BadSystemState, "the function is running already");
        let lacking = self.needed().saturating_sub(self.count());
        ensure!(lacking == 0 || !self.has_queried, NoResources, "it lacks {lacking} pages");
        self.is_running = true;
        Ok(())
    }

    /// The pages stay, for the driver to take.
    pub fn stopped(self) -> Self {
        Self { held: self.held, ..Self::default() }
    }

    /// Takes all of them or none.
    pub fn give(&mut self, host: &mut dyn Host, pages: &[u64]) -> Result {
        let (count, owed) = (pages.len(), self.owed);
        ensure!(count <= owed, BadParameter, "{count} pages, where {owed} were asked for");
        let mut new = BTreeSet::new();
        for &page in pages {
            let is_sound = page != 0 && page.is_multiple_of(PAGE_SIZE);
            ensure!(is_sound, BadParameter, "no page starts at {page:#x}");
            let is_new = !self.held.contains(&page) && new.insert(page);
            ensure!(is_new, Busy, "the device has the page at {page:#x} already");
            if !host.write(page, &stamp(page)) {
                host.report(Rule::UnmappedDma, &format!("the page at {page:#x} is not mapped"));
                bail!(BadParameter, "the page at {page:#x} cannot be written");
            }
        }
        self.held.extend(new);
        self.owed -= count;
        self.is_starved &= self.count() < self.needed();
        Ok(())
    }

    pub fn cannot_give(&mut self) {
        (self.owed, self.is_starved) = (0, self.count() < self.needed());
    }

    /// Returns no more than it can spare, which after the teardown is all.
    pub fn take(&mut self, host: &mut dyn Host, most: usize) -> Vec<u64> {
        let spare = self.count().saturating_sub(if self.is_running { self.needed() } else { 0 });
        self.offered = self.offered.saturating_sub(most);
        let pages = Vec::from_iter((0..most.min(spare)).map_while(|_| self.held.pop_last()));
        for &page in &pages {
            let (rule, deed) = match host.read(page, size_of::<u64>() as u32) {
                None => (Rule::UnmappedDma, "unmapped"),
                Some(found) if found != stamp(page) => (Rule::ObjectInUse, "wrote to"),
                Some(_) => continue,
            };
            host.report(rule, &format!("the driver {deed} the device's page at {page:#x}"));
        }
        pages
    }

    /// Whether another object may be made.
    pub fn check_room(&mut self) -> Result {
        self.retries = self.is_starved;
        ensure!(!self.is_starved, NoResources, "the driver could not give the pages for it");
        Ok(())
    }

    /// Says how many pages to ask for, or to offer if it is negative.
    pub fn balance(&mut self, objects: usize, now: Instant) -> Option<i32> {
        if !(self.is_running && self.has_queried) {
            return None;
        }
        let has_changed = std::mem::replace(&mut self.objects, objects) != objects;
        let (needed, expected) = (self.needed(), self.expected());
        self.is_starved &= self.count() < needed;
        if self.count().saturating_sub(self.offered) <= needed {
            self.offer_due = None;
        } else if has_changed || self.offer_due.is_none() {
            self.offer_due = Some(now + OFFER_DELAY);
        }
        if expected < needed && (!self.is_starved || std::mem::take(&mut self.retries)) {
            self.owed += needed - expected;
            return Some((needed - expected) as i32);
        }
        self.offer_due.take_if(|due| *due <= now)?;
        let spare = (self.count() - self.offered - needed).min(LARGEST_OFFER);
        self.offered += spare;
        Some(-(spare as i32))
    }
}

fn stamp(page: u64) -> [u8; 8] {
    (!page).to_be_bytes()
}
