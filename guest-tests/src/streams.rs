//! The lab's standard output and error, which a kept lab borrows from each caller in turn.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};

pub const OUTPUTS: [RawFd; 2] = [libc::STDOUT_FILENO, libc::STDERR_FILENO];

/// Prints a line on standard error. That nobody reads it any more must not end the lab.
pub fn tell(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn redirect(stream: RawFd, file: &File) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and no `File` owns a standard stream.
    match unsafe { libc::dup2(file.as_raw_fd(), stream) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Lets go of all three streams, and of what could not be written to them.
pub fn release() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    redirect(libc::STDIN_FILENO, &null)?;
    OUTPUTS.into_iter().try_for_each(|stream| redirect(stream, &null))?;
    io::stdout().flush()
}
