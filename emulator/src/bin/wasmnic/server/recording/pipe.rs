//! Writes to a pipe whose reader may come late, stall, or never come.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use vmm_sys_util::poll::{PollContext, WatchingEvents};

/// No event tells of a new reader, or of the deadline.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub struct Pipe {
    path: PathBuf,
    /// Once it has had a reader.
    file: Option<File>,
    room: PollContext<u32>,
    /// Another thread sets it, and from then on a write fails.
    deadline: Arc<OnceLock<Instant>>,
}

impl Pipe {
    pub fn new(path: &Path, deadline: Arc<OnceLock<Instant>>) -> io::Result<Self> {
        let mut pipe = Self { path: path.into(), file: None, room: PollContext::new()?, deadline };
        pipe.look_for_reader()?;
        Ok(pipe)
    }

    fn look_for_reader(&mut self) -> io::Result<()> {
        let file = match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&self.path)
        {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) => return Ok(()),
            opened => opened?,
        };
        if !file.metadata()?.file_type().is_fifo() {
            return Err(io::Error::other("it is no longer a pipe"));
        }
        self.room.add_fd_with_events(&file, WatchingEvents::empty().set_write(), 0)?;
        self.file = Some(file);
        Ok(())
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        while self.deadline.get().is_none_or(|&deadline| Instant::now() < deadline) {
            match self.file.as_mut().map(|file| file.write(bytes)) {
                None => self.look_for_reader()?,
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                Some(written) => return written,
            }
            self.room.wait_timeout(LOOK_AGAIN)?;
        }
        Err(io::Error::other(match self.file {
            Some(_) => "its reader has not taken the rest",
            None => "the pipe has no reader",
        }))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
