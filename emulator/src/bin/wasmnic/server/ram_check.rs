//! Recognises guest RAM that QEMU does not share. QEMU reports nothing, and the guest's driver only
//! times out.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::{io, mem, thread};

use log::{debug, error};

use crate::config::Name;

const CHUNK: usize = 64 * 1024;

/// Watches the writable memory that one QEMU maps, until it has a verdict.
pub struct RamCheck {
    nic: Name,
    is_done: bool,
    saw_memory_without_file: bool,
    files: Vec<File>,
    inodes: HashSet<(u64, u64)>,
}

impl RamCheck {
    pub fn new(nic: Name) -> Self {
        let (files, inodes) = Default::default();
        Self { nic, is_done: false, saw_memory_without_file: false, files, inodes }
    }

    pub fn note_writable_memory(&mut self, file: Option<&File>) -> io::Result<()> {
        match file {
            _ if self.is_done => {}
            None => self.saw_memory_without_file = true,
            Some(file) => {
                let metadata = file.metadata()?;
                if self.inodes.insert((metadata.dev(), metadata.ino())) {
                    self.files.push(file.try_clone()?);
                }
            }
        }
        Ok(())
    }

    /// For when QEMU has mapped its RAM. Plain `-m` gives no file; but neither do video RAM and the
    /// like, so the sign is that there is no file at all.
    pub fn expect_files(&mut self) {
        if !self.is_done && self.saw_memory_without_file && self.files.is_empty() {
            self.is_done = true;
            error!(
                "{}: guest RAM is not shared, so the NIC cannot reach it. Give QEMU \
                 `-object memory-backend-memfd,id=ram,size=SIZE,share=on -machine memory-backend=ram`",
                self.nic
            );
        }
    }

    /// For when a driver is at work, which cannot be without something in RAM. With `share=off`
    /// the guest writes to QEMU's private copy, and the files stay blank.
    pub fn expect_contents(&mut self) {
        self.expect_files();
        if mem::replace(&mut self.is_done, true) || self.files.is_empty() {
            return;
        }
        let (nic, files) = (self.nic.clone(), mem::take(&mut self.files));
        // Shared RAM passes at once, but reading all of a blank one takes longer than QEMU waits.
        thread::spawn(move || match are_blank(&files) {
            Ok(true) => error!(
                "{nic}: guest RAM is not shared: the NIC sees only zeros in it. Add `share=on` to \
                 QEMU's `-object memory-backend-...`"
            ),
            Ok(false) => debug!("{nic}: guest RAM is shared"),
            Err(error) => debug!("{nic}: cannot tell whether guest RAM is shared: {error}"),
        });
    }
}

/// Reads and does not map, which would allocate the pages that the guest has not touched.
fn are_blank(files: &[File]) -> io::Result<bool> {
    let (mut chunk, zeros) = (vec![0; CHUNK], vec![0; CHUNK]);
    for file in files {
        for offset in (0..file.metadata()?.len()).step_by(CHUNK) {
            let length = file.read_at(&mut chunk, offset)?;
            if chunk[..length] != zeros[..length] {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
