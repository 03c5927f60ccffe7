//! This process's memory, and pieces of it that outlast a fork.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result, ensure};

pub const PAGE: usize = 4096;

pub struct Mapping {
    pub range: Range<usize>,
    pub is_shared: bool,
    name: String,
}

impl Mapping {
    pub fn all_writable() -> Result<Vec<Self>> {
        let parse = |line: &str| {
            let words = Vec::from_iter(line.split_whitespace());
            let (start, end) = words[0].split_once('-').context("a mapping has no range")?;
            Ok(Self {
                range: usize::from_str_radix(start, 16)?..usize::from_str_radix(end, 16)?,
                is_shared: words[1].ends_with('s'),
                name: words[5..].join(" "),
            })
        };
        let maps = fs::read_to_string("/proc/self/maps")?;
        maps.lines().filter(|line| line.contains(" rw-")).map(parse).collect()
    }

    /// Whether it is neither the stack nor one of those below.
    pub fn belongs_to_scene(&self) -> bool {
        if self.is_shared { self.name.starts_with("/memfd:") } else { self.name != "[stack]" }
    }
}

/// Zeros, or a file's bytes, that children see too. They are never freed.
pub fn share(place: Option<usize>, size: usize, file: Option<&File>) -> Result<*mut u8> {
    let flags = libc::MAP_SHARED
        | libc::MAP_NORESERVE
        | place.map_or(0, |_| libc::MAP_FIXED)
        | file.map_or(libc::MAP_ANONYMOUS, |_| 0);
    let (rights, descriptor) =
        (libc::PROT_READ | libc::PROT_WRITE, file.map_or(-1, File::as_raw_fd));
    // SAFETY: The only fixed place is that of a table of zeros.
    let start = unsafe { libc::mmap(place.unwrap_or(0) as _, size, rights, flags, descriptor, 0) };
    ensure!(start != libc::MAP_FAILED, io::Error::last_os_error());
    Ok(start.cast())
}
