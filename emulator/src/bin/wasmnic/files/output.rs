//! Where every command opens what it writes, so that no output replaces a file of another kind.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Longer than any of a kind's `openings`.
const OPENING_BYTES: u64 = 256;

#[derive(Clone, Copy)]
pub struct Kind<'a> {
    pub name: &'a str,
    /// Each file of this kind starts with one of these.
    pub openings: &'a [&'a [u8]],
}

pub const PLUGIN: Kind = Kind { name: "plugin", openings: &[b"\0asm"] };

/// As after `| head`. The command ends, and says nothing.
#[derive(Debug, thiserror::Error)]
#[error("the reader has left")]
pub struct ReaderLeft;

impl Kind<'_> {
    /// Gives an empty file, which no other wasmnic can take while it is open.
    pub fn create(self, path: &Path) -> Result<File> {
        let create = || -> Result<_> {
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            let found = file.metadata()?.file_type();
            ensure!(!found.is_block_device(), "it is a block device");
            if found.is_file() {
                let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
                ensure!(!is_taken, "another output is being written to it");
                ensure!(self.may_replace(path)?, "a file of another kind has this name");
                file.set_len(0)?;
            }
            Ok(file)
        };
        create().with_context(|| self.failure(path))
    }

    pub fn write(self, path: &Path, content: &[u8]) -> Result<()> {
        write_all(self.create(path)?, content).with_context(|| self.failure(path))
    }

    /// Removes an earlier run's file, which could be taken for this run's. A link stays, and leads
    /// to an empty file.
    pub fn discard(self, path: &Path) -> Result<()> {
        if !path.is_file() {
            return Ok(());
        }
        let _emptied = self.create(path)?;
        if !path.is_symlink() {
            fs::remove_file(path).with_context(|| self.failure(path))?;
        }
        Ok(())
    }

    pub fn failure(self, path: &Path) -> String {
        format!("cannot write the {} {}", self.name, path.display())
    }

    fn may_replace(self, path: &Path) -> io::Result<bool> {
        let mut start = Vec::new();
        File::open(path)?.take(OPENING_BYTES).read_to_end(&mut start)?;
        Ok(start.is_empty() || self.openings.iter().any(|opening| start.starts_with(opening)))
    }
}

pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

pub fn print(text: &str) -> Result<()> {
    write_all(io::stdout(), text.as_bytes()).context("cannot write to standard output")
}

fn write_all(mut to: impl Write, content: &[u8]) -> Result<()> {
    match to.write_all(content) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ReaderLeft.into()),
        result => Ok(result?),
    }
}
