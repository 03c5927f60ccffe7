//! Writes a file from a thread of its own, so that no BAR access waits for the disk.
//!
//! While a file's writer is behind, it holds the traffic back. A pipe's misses entries instead,
//! because its reader may never come back.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::mem;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use log::{error, warn};
use parking_lot::{Condvar, Mutex};
use wasmnic::{Brake, Hold};

use super::pipe::Pipe;
use crate::files::output::{Kind, is_same_file};

const BYTES_THAT_HOLD_TRAFFIC: usize = 4 << 20;
/// While the traffic is held, a guest's commands still add to a trace.
const MOST_BYTES: usize = 128 << 20;
/// 64 MiB of the largest RoCE packets.
const MOST_ENTRIES_FOR_A_PIPE: usize = 16 * 1024;
/// How long a pipe's reader has for what is left at the end.
const LAST_CHANCE: Duration = Duration::from_secs(2);

pub struct Recorder {
    backlog: Arc<Backlog>,
    file: Metadata,
    writer: JoinHandle<io::Result<()>>,
    pipe_deadline: Arc<OnceLock<Instant>>,
}

/// What the engine has added and the writer has not yet taken.
pub struct Backlog {
    title: String,
    /// A pipe has none.
    brake: Option<Brake>,
    queue: Mutex<Queue>,
    has_news: Condvar,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    entries: usize,
    missed: u64,
    hold: Option<Hold>,
    is_closed: bool,
}

impl Recorder {
    pub fn start(kind: Kind, path: &Path, header: &[u8], brake: &Brake) -> Result<Self> {
        let failure = || kind.failure(path);
        let (mut queue, pipe_deadline) = (Queue::default(), Arc::default());
        let is_pipe = fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo());
        let mut output: Box<dyn Write + Send> = if is_pipe {
            queue.bytes.extend_from_slice(header);
            Box::new(Pipe::new(path, Arc::clone(&pipe_deadline)).with_context(failure)?)
        } else {
            let mut file = kind.create(path)?;
            file.write_all(header).with_context(failure)?;
            Box::new(file)
        };
        let file = fs::metadata(path).with_context(failure)?;
        let backlog = Arc::new(Backlog {
            title: format!("the {} {}", kind.name, path.display()),
            brake: (!is_pipe).then(|| brake.clone()),
            queue: Mutex::new(queue),
            has_news: Condvar::new(),
        });
        let source = backlog.clone();
        let write = move || {
            source.write_to(&mut output).inspect_err(|cause| {
                *source.queue.lock() = Queue { is_closed: true, ..Queue::default() };
                error!("cannot write {}, so it ends here: {cause}", source.title);
            })
        };
        let writer = thread::Builder::new().name(kind.name.into()).spawn(write)?;
        Ok(Self { backlog, file, writer, pipe_deadline })
    }

    pub fn backlog(&self) -> Arc<Backlog> {
        self.backlog.clone()
    }

    /// After a write error.
    pub fn has_ended(&self) -> bool {
        self.backlog.queue.lock().is_closed
    }

    /// A terminal or `/dev/null` does not count, since it can be shared.
    pub fn writes_to(&self, path: &Path) -> bool {
        !self.file.file_type().is_char_device()
            && fs::metadata(path).is_ok_and(|other| is_same_file(&self.file, &other))
    }

    /// Waits until the file is complete, and fails if it is not whole.
    pub fn finish(self) -> Result<()> {
        let Backlog { title, queue, has_news, .. } = &*self.backlog;
        self.pipe_deadline.get_or_init(|| Instant::now() + LAST_CHANCE);
        queue.lock().is_closed = true;
        has_news.notify_one();
        let written = self.writer.join().expect("the writer does not panic");
        written.with_context(|| format!("{title} is not whole"))?;
        let missed = queue.lock().missed;
        ensure!(missed == 0, "{title} is missing {missed} entries");
        Ok(())
    }
}

impl Backlog {
    /// Has `append` add one entry, if there is room. It never waits for the writer.
    pub fn add(&self, append: impl FnOnce(&mut Vec<u8>)) {
        let mut queue = self.queue.lock();
        if queue.is_closed {
            return;
        }
        let pipe_is_behind = self.brake.is_none() && queue.entries >= MOST_ENTRIES_FOR_A_PIPE;
        if pipe_is_behind || queue.bytes.len() >= MOST_BYTES {
            queue.missed += 1;
            if queue.missed == 1 {
                warn!("{} cannot keep up, and is missing entries", self.title);
            }
            return;
        }
        append(&mut queue.bytes);
        queue.entries += 1;
        if queue.bytes.len() >= BYTES_THAT_HOLD_TRAFFIC && queue.hold.is_none() {
            queue.hold = self.brake.as_ref().map(Brake::hold);
        }
        self.has_news.notify_one();
    }

    fn write_to(&self, output: &mut impl Write) -> io::Result<()> {
        let mut batch = Vec::new();
        loop {
            let mut queue = self.queue.lock();
            self.has_news.wait_while(&mut queue, |it| it.bytes.is_empty() && !it.is_closed);
            mem::swap(&mut batch, &mut queue.bytes);
            (queue.entries, queue.hold) = (0, None);
            drop(queue);
            if batch.is_empty() {
                return Ok(());
            }
            output.write_all(&batch)?;
            batch.clear();
            batch.shrink_to(2 * BYTES_THAT_HOLD_TRAFFIC);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_that_is_behind_holds_the_traffic_until_it_has_caught_up() {
        let (brake, title) = (Brake::default(), String::new());
        let (queue, has_news) = Default::default();
        let backlog = Backlog { title, brake: Some(brake.clone()), queue, has_news };
        let mut entries = 0;
        while !brake.is_on() {
            backlog.add(|bytes| bytes.extend([0; 64]));
            entries += 1;
        }
        assert_eq!(entries * 64, BYTES_THAT_HOLD_TRAFFIC);

        let mut file = Vec::new();
        backlog.queue.lock().is_closed = true;
        backlog.write_to(&mut file).unwrap();
        assert_eq!((file.len(), brake.is_on()), (entries * 64, false));
    }
}
