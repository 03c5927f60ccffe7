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

/// Lets go of standard output, and of what could not be written to it.
pub fn release_output() -> io::Result<()> {
    redirect(libc::STDOUT_FILENO, &null()?)?;
    io::stdout().flush()
}

pub fn release_all() -> io::Result<()> {
    redirect(libc::STDIN_FILENO, &null()?)?;
    redirect(libc::STDERR_FILENO, &null()?)?;
    release_output()
}

fn null() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/null")
}
