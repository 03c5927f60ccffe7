//! The socket on which `exec` and `stop` call a kept lab.
//!
//! Its name is abstract, and stands for the user and the current folder. So it ends with the lab,
//! and no guest can reach it. A caller sends its standard output and error, and a wish as a line of
//! JSON. The answer is one byte, the exit status.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;
use std::{fs, mem};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};
use vmm_sys_util::sock_ctrl_msg::ScmSocket;

use crate::job::Task;
use crate::streams;

const TIME_TO_SPEAK: Duration = Duration::from_secs(5);

#[derive(Deserialize, Serialize)]
pub enum Wish {
    Run(Task),
    Stop,
}

/// Returns the exit status, once the lab has done it.
pub fn call(wish: &Wish) -> Result<u8> {
    let mut socket = UnixStream::connect_addr(&address()?)
        .ok()
        .context("no lab is kept in this folder: `wasmnic-lab start` starts one")?;
    check_same_user(&socket)?;
    for stream in streams::OUTPUTS {
        socket.send_with_fd(&[0_u8][..], stream)?;
    }
    writeln!(socket, "{}", serde_json::to_string(wish)?)?;
    await_status(socket)
}

pub fn await_status(mut socket: UnixStream) -> Result<u8> {
    let mut status = [0];
    socket.read_exact(&mut status).context("the kept lab has ended")?;
    Ok(status[0])
}

pub struct Door(UnixListener);

impl Door {
    pub fn open() -> Result<Self> {
        let listener = match UnixListener::bind_addr(&address()?) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                bail!("a lab is already kept in this folder: `wasmnic-lab stop` ends it")
            }
            result => result?,
        };
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// The lab then prints to the caller's streams. One who makes no sense is hung up on.
    pub fn next_caller(&self) -> Option<(Caller, Wish)> {
        let (socket, _) = self.0.accept().ok()?;
        let wish = hear(&socket).ok()?;
        Some((Caller::new(socket).ok()?, wish))
    }
}

pub struct Caller(UnixStream);

impl Caller {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    pub fn has_left(&self) -> bool {
        !(&self.0).read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    pub fn answer(mut self, status: u8) -> io::Result<()> {
        streams::release_all()?;
        // It may have left.
        let _ = self.0.write_all(&[status]);
        Ok(())
    }
}

fn hear(socket: &UnixStream) -> Result<Wish> {
    check_same_user(socket)?;
    socket.set_read_timeout(Some(TIME_TO_SPEAK))?;
    let receive = || socket.recv_with_fd(&mut [0])?.1.context("the caller sent no stream");
    let files = [receive()?, receive()?];
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    let wish = serde_json::from_str(&line)?;
    for (stream, file) in streams::OUTPUTS.into_iter().zip(files) {
        streams::redirect(stream, &file)?;
    }
    Ok(wish)
}

fn address() -> io::Result<SocketAddr> {
    let (user, folder) = (geteuid().as_raw(), fs::metadata(".")?);
    SocketAddr::from_abstract_name(format!("wasmnic-lab/{user}/{}/{}", folder.dev(), folder.ino()))
}

/// An abstract name has no permissions.
fn check_same_user(socket: &UnixStream) -> Result<()> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = mem::size_of_val(&peer) as libc::socklen_t;
    let (socket, place) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `size` is that of `peer`, and both outlive the call.
    let result =
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size) };
    ensure!(result == 0, io::Error::last_os_error());
    ensure!(peer.uid == geteuid().as_raw(), "another user has taken the kept lab's socket");
    Ok(())
}
