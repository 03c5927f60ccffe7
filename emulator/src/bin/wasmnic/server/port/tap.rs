//! A port on a TAP interface of the host.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use event_manager::{EventOps, EventSet, Events, MutEventSubscriber};
use log::warn;
use tun_rs::{DeviceBuilder, Layer, SyncDevice};
use wasmnic::{DropCause, LogLimit};

use super::buffer::{FrameBuffer, MAX_FRAME};
use super::link::{Drops, Link};
use crate::config::{Interface, Name};

pub struct Tap {
    name: Name,
    interface: Interface,
    device: SyncDevice,
    is_readable: bool,
    frame: Box<[u8]>,
    log_limit: LogLimit,
}

impl Tap {
    pub fn open(name: Name, interface: Interface) -> Result<Self> {
        let builder = DeviceBuilder::new().name(interface.to_string()).layer(Layer::L2);
        // To bring it up would need a privilege.
        let device = builder.inherit_enable_state().build_sync().with_context(|| {
            format!(
                "cannot attach to {interface} through /dev/net/tun; it must be a TAP that nothing else has open \
                 (as root: ip tuntap add {interface} mode tap user USER)"
            )
        })?;
        device.set_nonblocking(true)?;
        let frame = vec![0; MAX_FRAME].into();
        Ok(Self {
            name,
            interface,
            device,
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

impl MutEventSubscriber for Tap {
    fn init(&mut self, ops: &mut EventOps) {
        let events = Events::new(&self.device, EventSet::IN | EventSet::EDGE_TRIGGERED);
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
            match self.device.recv(&mut self.frame) {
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
            if let Err(error) = self.device.send(frame) {
                drops.push((DropCause::NoPeer, 1));
                self.complain(&error);
            }
            true
        });
    }
}
