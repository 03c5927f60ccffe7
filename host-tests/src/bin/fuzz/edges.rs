//! The counters that the compiler puts into each block of code, in the engine and in the plugins.
//!
//! They count in a child, and so are folded into one shared table that libFuzzer reads.

use std::ffi::CStr;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Once, OnceLock};
use std::{ptr, slice};

use anyhow::Result;

use crate::mappings::{self, Mapping};

const FEATURES: usize = 1 << 15;
const MAGIC: [u8; 8] = *b"counters";

#[repr(align(4096))]
struct Table([AtomicU8; FEATURES]);

#[used]
#[unsafe(link_section = "__libfuzzer_extra_counters")]
static TABLE: Table = Table([const { AtomicU8::new(0) }; _]);
static NATIVE: OnceLock<(usize, usize)> = OnceLock::new();

/// The linker sends the engine's announcement here, and not to libFuzzer.
#[unsafe(no_mangle)]
extern "C" fn __wrap___sanitizer_cov_8bit_counters_init(start: usize, end: usize) {
    NATIVE.get_or_init(|| (start, end));
}

/// What `ci/edges.c` leaves at the start of a plugin's memory.
#[repr(C)]
struct Announcement {
    magic: [u8; 8],
    start: u32,
    end: u32,
    name: u32,
}

struct Counters {
    start: *mut u8,
    count: usize,
    first_feature: usize,
    /// A plugin's file with a byte for each counter, which is set once any input has reached it.
    reached: Option<*mut u8>,
}

pub struct Edges(Vec<Counters>);

impl Edges {
    /// Those of the engine, and of the plugins whose memories are not among those `seen`.
    pub fn find(seen: &mut Vec<usize>, folder: Option<&Path>) -> Result<Self> {
        let (Some(folder), Some(&(start, end))) = (folder, NATIVE.get()) else {
            return Ok(Self(Vec::new()));
        };
        static SHARE: Once = Once::new();
        SHARE.call_once(|| {
            _ = mappings::share(Some(&raw const TABLE as _), FEATURES, None).unwrap()
        });
        let native =
            Counters { start: start as _, count: end - start, first_feature: 0, reached: None };
        let mut all = vec![native];
        for mapping in Mapping::all_writable()?.iter().filter(|it| !it.is_shared) {
            let base = mapping.range.start;
            // SAFETY: A mapping has at least a page, and any bytes are an announcement.
            let found = unsafe { ptr::read(base as *const Announcement) };
            if found.magic == MAGIC && !seen.contains(&base) {
                seen.push(base);
                all.push(Counters::of_plugin(base, &found, folder)?);
            }
        }
        let edges = Self(all);
        edges.report();
        Ok(edges)
    }

    pub fn clear(&self) {
        // SAFETY: No counted code runs meanwhile.
        self.0.iter().for_each(|it| unsafe { it.start.write_bytes(0, it.count) });
    }

    pub fn report(&self) {
        self.0.iter().for_each(Counters::report);
    }
}

impl Counters {
    fn of_plugin(base: usize, found: &Announcement, folder: &Path) -> Result<Self> {
        // SAFETY: It points to a C string in that memory.
        let name = unsafe { CStr::from_ptr((base + found.name as usize) as _) }.to_str()?;
        let path = folder.join(format!("reached/{name}.{}", found.start));
        let count = (found.end - found.start) as usize;
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        file.set_len(count as u64)?;
        Ok(Self {
            start: (base + found.start as usize) as _,
            count,
            first_feature: BuildHasherDefault::<DefaultHasher>::new().hash_one(name) as u32
                as usize,
            reached: Some(mappings::share(None, count, Some(&file))?),
        })
    }

    fn report(&self) {
        const STRIDE: usize = 32;
        // SAFETY: No counted code runs meanwhile.
        let (chunks, rest) = unsafe { slice::from_raw_parts(self.start, self.count) }.as_chunks();
        let hit = chunks.iter().enumerate().filter(|(_, chunk)| **chunk != [0; STRIDE]);
        for (nth, chunk) in hit.map(|(nth, it)| (nth, &it[..])).chain([(chunks.len(), rest)]) {
            for (index, &count) in (nth * STRIDE..).zip(chunk).filter(|(_, count)| **count != 0) {
                TABLE.0[(self.first_feature + index) % FEATURES].store(count, Ordering::Relaxed);
                if let Some(reached) = self.reached {
                    // SAFETY: The file has a byte for each counter.
                    unsafe { reached.add(index).write_volatile(1) };
                }
            }
        }
    }
}
