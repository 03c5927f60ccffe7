//! A port on a TAP interface of the host.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use event_manager::{EventOps, EventSet, Events, MutEventSubscriber};
use log::warn;
use wasmnic::{DropCause, LogLimit};

use super::buffer::{FrameBuffer, MAX_FRAME};
use super::link::{Drops, Link};
use crate::config::{Interface, Name};

const CLONE_DEVICE: &str = "/dev/net/tun";

pub struct Tap {
    name: Name,
    interface: Interface,
    file: File,
    is_readable: bool,
    frame: Box<[u8]>,
    log_limit: LogLimit,
}

impl Tap {
    pub fn open(name: Name, interface: Interface) -> Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(CLONE_DEVICE)
            .with_context(|| format!("cannot open {CLONE_DEVICE}"))?;
        attach(&file, &interface).with_context(|| {
            format!(
                "cannot attach to {interface}, which must be a TAP that nothing else has open \
                 (as root: ip tuntap add {interface} mode tap user USER)"
            )
        })?;
        let frame = vec![0; MAX_FRAME].into();
        Ok(Self {
            name,
            interface,
            file,
            is_readable: false,
            frame,
            log_limit: LogLimit::default(),
        })
    }

    fn complain(&mut self, error: &io::Error) {
        if !self.log_limit.allow() {
            return;
        }
        let Self { name, interface, .. } = self;
        match error.raw_os_error() {
            Some(libc::EIO) => warn!("{name}: dropping frames, because {interface} is down"),
            Some(libc::EBADFD) => warn!("{name}: dropping frames, because {interface} was deleted"),
            _ => warn!("{name}: {interface}: {error}"),
        }
    }
}

/// Makes `file` carry the interface's frames: bare, whole, and with their checksums filled in.
fn attach(file: &File, interface: &Interface) -> io::Result<()> {
    let check = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
    // SAFETY: `ifreq` is integers and a pointer, for all of which zero is a value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI) as libc::c_short;
    for (to, from) in request.ifr_name.iter_mut().zip(interface.to_string().bytes()) {
        *to = from as libc::c_char;
    }
    // SAFETY: TUNSETIFF reads and writes one `ifreq`, which outlives the call.
    check(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, &raw mut request) })?;
    // A persistent TAP keeps the offloads that its last user turned on.
    let no_offloads: libc::c_ulong = 0;
    // SAFETY: TUNSETOFFLOAD takes its argument by value.
    check(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETOFFLOAD, no_offloads) })
}

impl MutEventSubscriber for Tap {
    fn init(&mut self, ops: &mut EventOps) {
        let events = Events::new(&self.file, EventSet::IN | EventSet::EDGE_TRIGGERED);
        ops.add(events).expect("epoll takes a new descriptor");
    }

    fn process(&mut self, _: Events, _: &mut EventOps) {
        self.is_readable = true;
    }
}

impl Link for Tap {
    fn has_input(&self) -> bool {
        self.is_readable
    }

    fn receive(&mut self, frames: &mut FrameBuffer, _: &mut Drops, _: &mut EventOps) {
        while self.is_readable && frames.has_room() {
            match self.file.read(&mut self.frame) {
                Ok(length) => _ = frames.push(&self.frame[..length]),
                Err(error) => {
                    self.is_readable = false;
                    if error.kind() != ErrorKind::WouldBlock {
                        self.complain(&error);
                    }
                }
            }
        }
    }

    /// A TAP does not hold frames back: what the host cannot queue, it drops.
    fn send(&mut self, frames: &mut FrameBuffer, drops: &mut Drops) {
        frames.pop_while(|frame| {
            if let Err(error) = self.file.write(frame) {
                drops.push((DropCause::NoPeer, 1));
                self.complain(&error);
            }
            true
        });
    }
}
