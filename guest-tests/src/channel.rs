//! The serial port on which a guest asks the lab for things. `guest/channel` is its other end.
//!
//! A request is fields that each end in a NUL: `^ID`, then `=WORD` for each word, then `.`. A reply
//! is `ID STATUS LENGTH LENGTH` between NULs, and two texts of those lengths. So both ends can skip
//! what is left of a program that was killed halfway.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::mem;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

const MAX_REQUEST_BYTES: usize = 4 << 20;

/// For this long the guest's other programs cannot reach the lab.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// As `sysexits.h` has it.
const ASK_AGAIN: u8 = 75;

#[derive(Default)]
pub struct Request {
    pub id: Vec<u8>,
    pub words: Vec<OsString>,
}

#[derive(Default)]
pub struct Reply {
    pub status: u8,
    pub out: Vec<u8>,
    pub err: Vec<u8>,
}

impl Reply {
    pub fn new(status: u8, out: impl ToString) -> Self {
        Self { status, out: out.to_string().into(), err: Vec::new() }
    }

    pub fn error(status: u8, message: String) -> Self {
        Self { status, out: Vec::new(), err: (message + "\n").into() }
    }
}

/// A request for something that may take long, and that has a number to ask for it again by.
pub struct Wait {
    pub number: u32,
    since: Instant,
}

impl Wait {
    pub fn new(number: u32) -> Self {
        Self { number, since: Instant::now() }
    }

    pub fn put_off(&self) -> Option<Reply> {
        (self.since.elapsed() > LONGEST_WAIT).then(|| Reply::new(ASK_AGAIN, self.number))
    }
}

pub struct Channel {
    socket: UnixStream,
    field: Vec<u8>,
    request: Request,
    request_bytes: usize,
    received: Vec<u8>,
    unsent: Vec<u8>,
}

impl Channel {
    /// Also returns QEMU's end.
    pub fn new() -> io::Result<(Self, UnixStream)> {
        let (socket, other) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let [field, received, unsent] = Default::default();
        let request = Request::default();
        Ok((Self { socket, field, request, request_bytes: 0, received, unsent }, other))
    }

    /// A guest waits for each reply, so one request at a time is enough.
    pub fn next_request(&mut self) -> Result<Option<Request>> {
        self.send()?;
        if self.received.is_empty() {
            let mut socket = (&self.socket).take(MAX_REQUEST_BYTES as u64);
            unless_idle(socket.read_to_end(&mut self.received))?;
        }
        let received = mem::take(&mut self.received);
        for (position, &byte) in received.iter().enumerate() {
            if let Some(request) = self.take_in(byte)? {
                self.received = received[position + 1..].into();
                return Ok(Some(request));
            }
        }
        Ok(None)
    }

    /// What is unsent of an earlier reply is dropped, as its asker has gone.
    pub fn reply(&mut self, id: &[u8], reply: Reply) -> io::Result<()> {
        // bash cannot hold a NUL.
        let [out, err] = [reply.out, reply.err].map(|mut text| {
            text.retain(|&byte| byte != 0);
            text
        });
        let head = format!(" {} {} {}\0", reply.status, out.len(), err.len());
        self.unsent = [b"\0", id, head.as_bytes(), &out, &err].concat();
        self.send()
    }

    fn take_in(&mut self, byte: u8) -> Result<Option<Request>> {
        self.request_bytes += 1;
        ensure!(self.request_bytes <= MAX_REQUEST_BYTES, "a guest's request is over 4 MiB");
        if byte != 0 {
            self.field.push(byte);
            return Ok(None);
        }
        match &mem::take(&mut self.field)[..] {
            [b'^', id @ ..] => self.request = Request { id: id.into(), words: Vec::new() },
            [b'=', word @ ..] => self.request.words.push(OsString::from_vec(word.into())),
            [b'.'] => {
                self.request_bytes = 0;
                return Ok(Some(mem::take(&mut self.request)));
            }
            _ => {}
        }
        Ok(None)
    }

    fn send(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            let sent = unless_idle(self.socket.write(&self.unsent))?;
            self.unsent.drain(..sent);
        }
        Ok(())
    }
}

/// That QEMU has ended shows in its exit status.
fn unless_idle(result: io::Result<usize>) -> io::Result<usize> {
    use ErrorKind::{BrokenPipe, ConnectionReset, WouldBlock};
    match result {
        Err(error) if matches!(error.kind(), WouldBlock | BrokenPipe | ConnectionReset) => Ok(0),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_may_come_in_pieces_and_after_half_of_another() {
        let (mut channel, mut guest) = Channel::new().unwrap();
        guest.write_all(b"\0^1\0=ctl\0=ha\0^2\0=ctl\0=\0=two\nli").unwrap();
        assert!(channel.next_request().unwrap().is_none());
        guest.write_all(b"nes\0.\0").unwrap();
        let request = channel.next_request().unwrap().unwrap();
        assert_eq!(request.id, b"2");
        assert_eq!(request.words, ["ctl", "", "two\nlines"]);
    }
}
