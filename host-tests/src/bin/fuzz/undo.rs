//! Takes back all that a process wrote: to its heap, its plugins' memories and its guests' RAM.
//!
//! Pages are read-only until their first write, whose fault saves a copy. A page that inputs keep
//! writing stays open, so most inputs cause no fault and cost one comparison for each such page.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use anyhow::Result;

use crate::mappings::{self, Mapping, PAGE};

/// Twice a plugin's memory.
const PAGES: usize = 1 << 17;
/// After so many inputs that leave a page alone, a fault is cheaper than more comparisons.
const PATIENCE: u32 = 48;

static ACTIVE: AtomicPtr<Log> = AtomicPtr::new(ptr::null_mut());

/// It lies in shared memory, so that a parent can clean up after a child.
pub struct Log {
    count: usize,
    /// How many of the entries are from earlier inputs.
    settled: usize,
    entries: [Entry; PAGES],
    copies: [[u8; PAGE]; PAGES],
}

#[derive(Clone, Copy)]
struct Entry {
    page: *mut [u8; PAGE],
    idle_inputs: u32,
}

#[derive(Clone, Copy)]
pub struct Undo(*mut Log);

fn protect(range: Range<usize>, rights: c_int) {
    // SAFETY: A write to a page that this closes only leads to `on_fault`.
    unsafe {
        if libc::mprotect(range.start as _, range.len(), rights) != 0 {
            libc::abort();
        }
    }
}

extern "C" fn on_fault(_: c_int, fault: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: The process has one thread, and `roll_back` writes only to open pages. An address
    // that is not mapped ends in `protect`.
    unsafe {
        let (log, page) =
            (ACTIVE.load(Ordering::Relaxed), (*fault).si_addr() as usize & !(PAGE - 1));
        let index = (*log).count;
        if index == PAGES {
            libc::abort();
        }
        protect(page..page + PAGE, libc::PROT_READ | libc::PROT_WRITE);
        (*log).entries[index] = Entry { page: page as _, idle_inputs: 0 };
        ptr::copy_nonoverlapping(page as _, &raw mut (*log).copies[index], 1);
        (*log).count += 1;
    }
}

impl Undo {
    pub fn new() -> Result<Self> {
        Ok(Self(mappings::share(None, size_of::<Log>(), None)?.cast()))
    }

    /// In a new child, which from now on may not unmap or protect anything.
    pub fn begin(self, ranges: &[Range<usize>]) {
        ACTIVE.store(self.0, Ordering::Relaxed);
        // SAFETY: Zeros are an empty `sigaction`, and the handler has the type that the flag says.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (on_fault as *const () as _, libc::SA_SIGINFO);
            libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
        }
        ranges.iter().for_each(|range| protect(range.clone(), libc::PROT_READ));
    }

    /// # Safety
    ///
    /// The stack may hold nothing that has changed or been allocated since `begin`.
    pub unsafe fn roll_back(self) {
        // SAFETY: No fault comes while this runs, and each entry's page is open.
        let (log, page_of) = unsafe { (&mut *self.0, |entry: Entry| &mut *entry.page) };
        // Guest RAM is mapped twice, and only the first copy of a page is from before the input.
        for (entry, copy) in log.entries[..log.count].iter_mut().zip(&log.copies).rev() {
            entry.idle_inputs += 1;
            if page_of(*entry) != copy {
                (*page_of(*entry), entry.idle_inputs) = (*copy, 0);
            }
        }
        for index in (0..log.count).rev() {
            let entry = log.entries[index];
            if index >= log.settled {
                log.copies[index] = *page_of(entry);
            } else if entry.idle_inputs > PATIENCE {
                protect(entry.page as usize..entry.page as usize + PAGE, libc::PROT_READ);
                log.count -= 1;
                log.entries[index] = log.entries[log.count];
                log.copies.copy_within(log.count..=log.count, index);
            }
        }
        log.settled = log.count;
    }

    /// In the parent of a child that has died. Only guest RAM was the same for both.
    pub fn clean_up(self) -> Result<()> {
        let mut shared = Mapping::all_writable()?;
        shared.retain(|it| it.is_shared && it.belongs_to_scene());
        // SAFETY: Nothing else uses the log now.
        let log = unsafe { &mut *self.0 };
        for (entry, copy) in log.entries[..log.count].iter().zip(&log.copies).rev() {
            if shared.iter().any(|it| it.range.contains(&(entry.page as usize))) {
                // SAFETY: The page is mapped, and guest RAM may change at any time.
                unsafe { *entry.page = *copy };
            }
        }
        (log.count, log.settled) = (0, 0);
        Ok(())
    }
}
