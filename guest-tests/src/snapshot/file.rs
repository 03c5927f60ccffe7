//! One saved guest: QEMU's migration file, what the console had shown, and a checksum of both.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

use crate::process;

/// In this format unused memory is a hole in the file, and costs no time to load.
pub const FORMAT: [&str; 2] = ["-global", "migration.mapped-ram=on"];

const CHUNK_BYTES: usize = 64 << 10;

/// The length of the console's text, and the checksum.
const TRAILER_BYTES: u64 = 8;

/// It stays usable when it is removed from the cache.
pub struct Snapshot {
    file: File,
    path: PathBuf,
    pub console: Vec<u8>,
}

impl Snapshot {
    /// Finishes the file that QEMU wrote.
    pub fn seal(path: &Path, console: &[u8]) -> io::Result<()> {
        let file = File::options().read(true).write(true).open(path)?;
        let append = |bytes: &[u8]| file.write_all_at(bytes, file.metadata()?.len());
        append(console)?;
        append(&(console.len() as u32).to_le_bytes())?;
        append(&checksum(&file, file.metadata()?.len())?)
    }

    /// Returns nothing unless the file is whole.
    pub fn open(path: &Path) -> Option<Self> {
        let (file, mut trailer) = (File::open(path).ok()?, [[0; 4]; 2]);
        let end = file.metadata().ok()?.len().checked_sub(TRAILER_BYTES)?;
        file.read_exact_at(trailer.as_flattened_mut(), end).ok()?;
        let [console_bytes, sum] = trailer;
        (checksum(&file, end + console_bytes.len() as u64).ok()? == sum).then_some(())?;
        let mut console = vec![0; u32::from_le_bytes(console_bytes) as usize];
        let start = end.checked_sub(console.len() as u64)?;
        file.read_exact_at(&mut console, start).ok()?;
        Some(Self { file, path: path.into(), console })
    }

    pub fn load_in(&self, qemu: &mut Command) {
        let file = process::pass_on(qemu, &self.file);
        // QEMU 11.1 crashes as it announces a guest whose virtio-net is on a listening socket.
        qemu.args(["-global", "migration.announce-rounds=0"]);
        qemu.args(FORMAT).args(["-incoming", &format!("file:/proc/self/fd/{file}")]);
    }

    pub fn has_slow_clock(&self) -> bool {
        String::from_utf8_lossy(&self.console).contains("Marking TSC unstable")
    }

    /// The next run then saves a new one.
    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Leaves out chunks of zeros, so that it need not read holes, and a copy may fill them.
fn checksum(file: &File, length: u64) -> io::Result<[u8; 4]> {
    let mut sum = crc32fast::Hasher::new();
    sum.update(&length.to_le_bytes());
    let (mut buffer, zeros) = (vec![0; CHUNK_BYTES], vec![0; CHUNK_BYTES]);
    let mut end = 0;
    while let Some(data) = next_data(file, end)?.filter(|&data| data < length) {
        let start = data - data % CHUNK_BYTES as u64;
        end = length.min(start + CHUNK_BYTES as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        if !zeros.starts_with(chunk) {
            sum.update(&start.to_le_bytes());
            sum.update(chunk);
        }
    }
    Ok(sum.finalize().to_le_bytes())
}

fn next_data(file: &File, from: u64) -> io::Result<Option<u64>> {
    match seek(file, SeekFrom::Data(from)) {
        Err(Errno::NXIO) => Ok(None),
        position => Ok(Some(position?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_shows_and_filled_holes_do_not() {
        let sparse = tempfile::NamedTempFile::new().unwrap();
        sparse.as_file().write_all_at(b"head", 0).unwrap();
        sparse.as_file().write_all_at(b"tail", 1_000_000).unwrap();
        Snapshot::seal(sparse.path(), b"a warning").unwrap();
        assert_eq!(Snapshot::open(sparse.path()).unwrap().console, b"a warning");

        let whole = fs::read(&sparse).unwrap();
        let opens = |bytes: &[u8]| {
            fs::write(&sparse, bytes).unwrap();
            Snapshot::open(sparse.path()).is_some()
        };
        assert!(opens(&whole));
        for position in [1, 500_000, 1_000_003, 1_000_006, 1_000_014] {
            let mut changed = whole.clone();
            changed[position] ^= 1;
            assert!(!opens(&changed), "byte {position}");
            assert!(!opens(&whole[..position]), "cut at {position}");
        }
        assert!(!opens(&vec![0; whole.len()]));
    }
}
