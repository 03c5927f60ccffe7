//! vfio-user messages, read whole however the socket cuts them.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;

use vmm_sys_util::sock_ctrl_msg::ScmSocket;

/// An id and a command of 16 bits each, and a size, flags and an error number of 32.
pub const HEADER: usize = 16;
const COMMAND_AT: usize = 2;
const SIZE_AT: usize = 4;
const FLAGS_AT: usize = 8;

const REPLY: u32 = 1;
const NO_REPLY: u32 = 1 << 4;
const ERROR: u32 = 1 << 5;

/// What `vfio_user` tells the client that one access may move.
pub const MOST_DATA: usize = 1 << 20;
const LONGEST: usize = MOST_DATA + 64;
const MOST_FILES: usize = 16;

#[derive(Default)]
pub struct Message {
    pub bytes: Vec<u8>,
    pub files: Vec<File>,
}

impl Message {
    /// Becomes the stream's next message.
    pub fn receive(&mut self, stream: &UnixStream) -> io::Result<()> {
        self.bytes.clear();
        self.files.clear();
        self.fill_to(HEADER, stream)?;
        let size = u32::from_le_bytes(self.field(SIZE_AT)) as usize;
        if !(HEADER..=LONGEST).contains(&size) {
            return Err(io::Error::other(format!("it announced a message of {size} bytes")));
        }
        self.fill_to(size, stream)
    }

    fn field<const N: usize>(&self, offset: usize) -> [u8; N] {
        *self.bytes[offset..].first_chunk().expect("the message is long enough")
    }

    pub fn command(&self) -> u16 {
        u16::from_le_bytes(self.field(COMMAND_AT))
    }

    pub fn wants_reply(&self) -> bool {
        u32::from_le_bytes(self.field(FLAGS_AT)) & NO_REPLY == 0
    }

    /// Makes what follows the header the body of the reply.
    pub fn turn_into_reply(&mut self) {
        self.rewrite_header(REPLY, 0);
    }

    pub fn turn_into_refusal(&mut self, errno: i32) {
        self.bytes.truncate(HEADER);
        self.rewrite_header(REPLY | ERROR, errno as u32);
    }

    fn rewrite_header(&mut self, flags: u32, errno: u32) {
        let fields = [self.bytes.len() as u32, flags, errno].map(u32::to_le_bytes);
        self.bytes[SIZE_AT..HEADER].copy_from_slice(fields.as_flattened());
    }

    fn fill_to(&mut self, size: usize, stream: &UnixStream) -> io::Result<()> {
        let mut filled = self.bytes.len();
        self.bytes.resize(size, 0);
        while filled < size {
            let rest = &mut self.bytes[filled..];
            let mut rest =
                [libc::iovec { iov_base: rest.as_mut_ptr().cast(), iov_len: rest.len() }];
            let mut fds = [0; MOST_FILES];
            // SAFETY: `rest` describes bytes that are borrowed for the call, and may hold anything.
            let (length, count) = match unsafe { stream.recv_with_fds(&mut rest, &mut fds) } {
                Err(error) if error.errno() == libc::EINTR => continue,
                Ok((0, _)) => return Err(ErrorKind::UnexpectedEof.into()),
                received => received?,
            };
            // SAFETY: The kernel has just made these descriptors, and nothing else owns them.
            self.files.extend(fds[..count].iter().map(|&fd| unsafe { File::from_raw_fd(fd) }));
            self.files.truncate(MOST_FILES);
            filled += length;
        }
        Ok(())
    }
}
