//! A run's logs. Other processes write to memory, and the lab copies that to the files: QEMU would
//! not mention a full disk, and would drop what a pipe has no room for.

use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};

use crate::folder::{self, Folder};
use crate::streams::tell;

pub const EMULATOR_LOG: &str = "wasmnic.log";
pub const GUEST_LOGS: [&str; 3] = ["qemu", "console", "output"];

/// Enough for an oops with its registers and call trace.
const TAIL_LINES: usize = 80;

/// The rest of a longer line counts as the next.
const MAX_LINE_BYTES: usize = 16 << 20;

pub fn guest_log(index: u8, kind: &str) -> String {
    format!("guest{index}-{kind}.log")
}

/// Every name that a log of any run can have.
pub fn all_names() -> impl Iterator<Item = String> {
    let of_guest = |index| GUEST_LOGS.map(|kind| guest_log(index, kind));
    (0..u8::MAX).flat_map(of_guest).chain([EMULATOR_LOG.into()])
}

/// A file in memory, which another process writes.
pub struct Spool {
    file: File,
    taken: u64,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: memfd_create("spool", MemfdFlags::CLOEXEC)?.into(), taken: 0 })
    }

    pub fn writer(&self) -> io::Result<File> {
        // Appending keeps the writes of two threads apart.
        File::options().append(true).open(folder::path_of_open(&self.file))
    }

    /// What has come since the last call.
    pub fn take(&mut self) -> io::Result<Vec<u8>> {
        let bytes = read_from(&self.file, self.taken)?;
        if !bytes.is_empty() {
            self.taken += bytes.len() as u64;
            let free = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(&self.file, free, 0, self.taken)?;
        }
        Ok(bytes)
    }
}

pub struct Log {
    path: PathBuf,
    file: File,
    length: u64,
    /// What comes before is about an earlier script, and is not shown.
    start: u64,
    spool: Spool,
    partial_line: Vec<u8>,
    last_line: String,
}

impl Log {
    pub fn create(folder: &Folder, name: &str) -> Result<Self> {
        let path = folder.path().join(name);
        let file = folder.replace(name.as_ref());
        Ok(Self {
            file: file.with_context(|| format!("cannot create {}", path.display()))?,
            path,
            length: 0,
            start: 0,
            spool: Spool::new()?,
            partial_line: Vec::new(),
            last_line: String::new(),
        })
    }

    pub fn spool(&self) -> &Spool {
        &self.spool
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes).with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// The lines that were completed since the last call.
    pub fn new_lines(&mut self) -> Result<Vec<String>> {
        let bytes = self.spool.take()?;
        self.append(&bytes)?;
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial_line.extend(piece);
            if piece.ends_with(b"\n") || self.partial_line.len() > MAX_LINE_BYTES {
                lines.extend(self.take_partial_line());
            }
        }
        Ok(lines)
    }

    pub fn take_partial_line(&mut self) -> Option<String> {
        let line = mem::take(&mut self.partial_line);
        (!line.is_empty()).then(|| {
            self.last_line = String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into();
            self.last_line.clone()
        })
    }

    pub fn last_line(&self) -> &str {
        &self.last_line
    }

    /// Returns the remaining lines, once the writer has ended.
    pub fn finish(&mut self) -> Result<Vec<String>> {
        let mut lines = self.new_lines()?;
        lines.extend(self.take_partial_line());
        let found = self.file.metadata()?;
        let is_whole = found.nlink() > 0 && found.len() == self.length;
        ensure!(is_whole, "{} was removed or changed during the run", self.path.display());
        Ok(lines)
    }

    pub fn skip_earlier(&mut self) {
        self.start = self.length;
    }

    /// Shows the end of the file on stderr, or the part around the first `mark` in it.
    pub fn show(&self, mark: Option<&str>) {
        let is_ours = self.file.metadata().is_ok_and(|found| found.len() <= self.length);
        let content =
            is_ours.then(|| read_from(&self.file, self.start).ok()).flatten().unwrap_or_default();
        let content = String::from_utf8_lossy(&content);
        let lines: Vec<_> = content.lines().collect();
        let marked = mark.and_then(|mark| lines.iter().position(|line| line.contains(mark)));
        let end = marked.map_or(lines.len(), |line| lines.len().min(line + TAIL_LINES / 2));
        if end > 0 {
            let excerpt = lines[end.saturating_sub(TAIL_LINES)..end].join("\n");
            tell(format!("--- {}\n{excerpt}", self.path.display()));
        }
    }
}

/// A run that ends with an error keeps its logs too.
impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.new_lines();
    }
}

fn read_from(file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len().saturating_sub(offset) as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}
