//! vfio-user messages, read whole however the socket cuts them.

use std::fs::File;
use std::io;

use super::incoming::Incoming;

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

#[derive(Default)]
pub struct Message {
    pub bytes: Vec<u8>,
    pub files: Vec<File>,
}

impl Message {
    /// Becomes the next message. `work` fills the wait, as for [`Incoming::take`].
    pub fn receive(
        &mut self,
        from: &mut Incoming,
        mut work: impl FnMut() -> bool,
    ) -> io::Result<()> {
        self.bytes.clear();
        self.files.clear();
        self.fill_to(HEADER, from, &mut work)?;
        let size = u32::from_le_bytes(self.field(SIZE_AT)) as usize;
        if !(HEADER..=LONGEST).contains(&size) {
            return Err(io::Error::other(format!("it announced a message of {size} bytes")));
        }
        self.fill_to(size, from, work)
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

    fn fill_to(
        &mut self,
        size: usize,
        from: &mut Incoming,
        mut work: impl FnMut() -> bool,
    ) -> io::Result<()> {
        while let missing @ 1.. = size - self.bytes.len() {
            self.bytes.extend_from_slice(from.take(missing, &mut self.files, &mut work)?);
        }
        Ok(())
    }
}
