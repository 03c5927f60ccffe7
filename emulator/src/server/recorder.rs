//! Writes a file from a thread of its own, so that a slow disk or pipe costs that file entries and
//! never holds up the engine.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, TrySendError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use log::{error, warn};

/// 64 MiB of the largest RoCE packets.
const QUEUED_ENTRIES: usize = 16 * 1024;
const WRITE_SIZE: usize = 256 * 1024;

pub type Output = BufWriter<File>;

/// Dropping it waits until the file is complete, so its feed must have been dropped before.
pub struct Recorder {
    title: String,
    writer: Option<JoinHandle<()>>,
    missed: Arc<AtomicU64>,
}

pub struct Entries<T>(Receiver<T>);

impl<T> Entries<T> {
    /// Whenever it has to wait, it first lets a reader see everything so far.
    pub fn next(&self, output: &mut Output) -> Result<Option<T>> {
        if let Ok(entry) = self.0.try_recv() {
            return Ok(Some(entry));
        }
        output.flush()?;
        Ok(self.0.recv().ok())
    }
}

impl Recorder {
    /// Also returns the function that feeds it.
    pub fn start<
        T: Send + 'static,
        W: FnOnce(Output, Entries<T>) -> Result<()> + Send + 'static,
    >(
        what: &str,
        path: &Path,
        write: W,
    ) -> Result<(Self, impl Fn(T) + Send + Sync + use<T, W>)> {
        let title = format!("the {what} {}", path.display());
        let failure = format!("cannot write {title}");
        let file = File::create(path).context(failure.clone())?;
        let (queue, entries) = mpsc::sync_channel(QUEUED_ENTRIES);
        let writer = thread::Builder::new().name(what.into()).spawn(move || {
            if let Err(cause) = write(BufWriter::with_capacity(WRITE_SIZE, file), Entries(entries))
            {
                error!("{failure}, so it ends here: {}", cause.root_cause());
            }
        })?;
        let recorder = Self { title: title.clone(), writer: Some(writer), missed: Arc::default() };
        let missed = recorder.missed.clone();
        let feed = move |entry| {
            if let Err(TrySendError::Full(_)) = queue.try_send(entry)
                && missed.fetch_add(1, Ordering::Relaxed) == 0
            {
                warn!("{title} cannot keep up, and is missing entries");
            }
        };
        Ok((recorder, feed))
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        _ = self.writer.take().map(JoinHandle::join);
        let missed = self.missed.load(Ordering::Relaxed);
        if missed > 0 {
            warn!("{} is missing {missed} entries", self.title);
        }
    }
}
