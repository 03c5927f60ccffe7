//! The bytes and files that come from a client. One system call takes all that waits, so that a
//! NIC that is behind gets its doorbells in a batch.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::iter;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;

use socket2::SockRef;
use vmm_sys_util::sock_ctrl_msg::ScmSocket;

use super::vigil::Vigil;

const BUFFER_BYTES: usize = 8192;
const MOST_FILES: usize = 16;

pub struct Incoming<'a> {
    stream: &'a UnixStream,
    buffer: [u8; BUFFER_BYTES],
    unread: Range<usize>,
    /// A read ends with the bytes that were sent with files, so these go with its last byte.
    files: Vec<File>,
    vigil: Vigil,
}

impl<'a> Incoming<'a> {
    pub fn new(stream: &'a UnixStream) -> Self {
        Self { stream, buffer: [0; _], unread: 0..0, files: Vec::new(), vigil: Vigil::default() }
    }

    /// At least one byte and at most so many, and their files. Before it waits for more, it calls
    /// `work` for as long as that has some left.
    pub fn take(
        &mut self,
        most: usize,
        files: &mut Vec<File>,
        work: impl FnMut() -> bool,
    ) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            let has_more = || has_more(self.stream);
            if !iter::repeat_with(work).take_while(|&is_busy| is_busy).any(|_| has_more()) {
                self.vigil.keep(has_more);
            }
            self.refill()?;
        }
        let taken = self.unread.start..self.unread.end.min(self.unread.start + most);
        self.unread.start = taken.end;
        if self.unread.is_empty() {
            files.append(&mut self.files);
            files.truncate(MOST_FILES);
        }
        Ok(&self.buffer[taken])
    }

    fn refill(&mut self) -> io::Result<()> {
        let room = libc::iovec { iov_base: self.buffer.as_mut_ptr().cast(), iov_len: BUFFER_BYTES };
        let mut fds = [0; MOST_FILES];
        let (length, count) = loop {
            // SAFETY: `room` describes bytes that are borrowed for the call, and may hold anything.
            match unsafe { self.stream.recv_with_fds(&mut [room], &mut fds) } {
                Err(error) if error.errno() == libc::EINTR => {}
                Ok((0, _)) => return Err(ErrorKind::UnexpectedEof.into()),
                received => break received?,
            }
        };
        // SAFETY: The kernel has just made these descriptors, and nothing else owns them.
        self.files.extend(fds[..count].iter().map(|&fd| unsafe { File::from_raw_fd(fd) }));
        self.unread = 0..length;
        Ok(())
    }
}

/// The end and an error count too.
fn has_more(stream: &UnixStream) -> bool {
    let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
    let peeked = SockRef::from(stream).recv_with_flags(&mut [MaybeUninit::uninit()], flags);
    !peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}
