//! The snapshots in the cache. Each has a folder that is named after its template.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

use super::file::Snapshot;
use super::template::Template;
use crate::process::{Interruption, POLL_INTERVAL};
use crate::streams::tell;

/// The ones used last are kept.
const CAPACITY: usize = 8;

/// Long enough for a boot on a busy machine.
const TIME_TO_MAKE: Duration = Duration::from_secs(300);

/// A template that cannot be saved must not cost every run a second boot.
const TIME_TO_RETRY: Duration = Duration::from_secs(3600);

const SAVED_FILE: &str = "guest";
const FAILURE_FILE: &str = "failure";

pub struct Shelf(pub PathBuf);

impl Shelf {
    /// Makes the missing ones side by side. A guest that gets none can still boot.
    pub fn fetch(
        &self,
        templates: &[Option<Template>],
        interruption: &Interruption,
    ) -> Vec<Option<Arc<Snapshot>>> {
        let names = Vec::from_iter(templates.iter().map(|it| it.as_ref()?.name().ok()));
        let fetch = |name: &str, template| {
            let found = self.find_or_make(&self.0.join(name), template, interruption);
            if let (Err(error), None) = (&found, interruption.exit_status()) {
                tell(format!("wasmnic-lab: cannot save a booted guest for later runs: {error:#}"));
            }
            found.ok().flatten().map(Arc::new)
        };
        let snapshots: HashMap<_, _> = thread::scope(|scope| {
            let mut threads = HashMap::new();
            for (name, template) in names.iter().zip(templates) {
                if let (Some(name), Some(template)) = (name, template) {
                    threads.entry(name).or_insert_with(|| scope.spawn(|| fetch(name, template)));
                }
            }
            threads.into_iter().map(|(name, it)| (name, it.join().ok().flatten())).collect()
        });
        names.iter().map(|name| snapshots[name.as_ref()?].clone()).collect()
    }

    fn find_or_make(
        &self,
        place: &Path,
        template: &Template,
        interruption: &Interruption,
    ) -> Result<Option<Snapshot>> {
        let (saved, failure) = (place.join(SAVED_FILE), place.join(FAILURE_FILE));
        match mark_as_used(place) {
            Err(error) if is_read_only(&error) => return Ok(Snapshot::open(&saved)),
            marked => marked?,
        }
        if let Some(snapshot) = Snapshot::open(&saved) {
            return Ok(Some(snapshot));
        }

        let deadline = Instant::now() + TIME_TO_MAKE;
        let wait = || {
            ensure!(interruption.exit_status().is_none(), "the lab was interrupted");
            ensure!(Instant::now() < deadline, "it takes too long");
            sleep(POLL_INTERVAL);
            Ok(())
        };
        let lock = File::open(place)?;
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            wait()?;
        }
        let made_meanwhile = Snapshot::open(&saved);
        if made_meanwhile.is_some() || is_recent(&failure) {
            return Ok(made_meanwhile);
        }
        self.remove_oldest()?;
        let made = template.boot_and_save(place, &saved, &wait);
        if let (Err(error), None) = (&made, interruption.exit_status()) {
            let _ = fs::write(failure, format!("{error:#}\n"));
        }
        made?;
        let snapshot = Snapshot::open(&saved);
        // That is a mishap of a busy host, which must not slow down every later run.
        snapshot.iter().filter(|it| it.has_slow_clock()).for_each(Snapshot::discard);
        Ok(snapshot)
    }

    fn remove_oldest(&self) -> io::Result<()> {
        let last_use = |place: &PathBuf| place.metadata().and_then(|it| it.modified()).ok();
        let mut places = Vec::from_iter(self.0.read_dir()?.flatten().map(|it| it.path()));
        places.sort_by_cached_key(last_use);
        for place in places.iter().rev().skip(CAPACITY) {
            // Another lab may be filling it, or removing it too.
            if File::open(place).is_ok_and(|lock| lock.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(place);
            }
        }
        Ok(())
    }
}

fn mark_as_used(place: &Path) -> io::Result<()> {
    fs::create_dir_all(place)?;
    File::open(place)?.set_modified(SystemTime::now())
}

fn is_recent(file: &Path) -> bool {
    let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age < TIME_TO_RETRY)
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_snapshots_used_last_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let place = |number: usize| folder.path().join(number.to_string());
        for number in 0..CAPACITY + 2 {
            mark_as_used(&place(number)).unwrap();
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(number as u64);
            File::open(place(number)).unwrap().set_modified(long_ago).unwrap();
        }
        mark_as_used(&place(0)).unwrap();
        Shelf(folder.path().into()).remove_oldest().unwrap();
        let gone = Vec::from_iter((0..CAPACITY + 2).filter(|&number| !place(number).exists()));
        assert_eq!(gone, [1, 2]);
    }
}
