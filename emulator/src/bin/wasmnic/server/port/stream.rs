//! A port on a Unix or TCP socket. It has one peer at a time, and drops frames while it has none.

use std::io::{self, ErrorKind};
use std::mem;

use event_manager::{EventOps, EventSet, Events, MutEventSubscriber};
use log::{info, warn};
use socket2::Socket;
use wasmnic::{DropCause, LogLimit};

use super::buffer::FrameBuffer;
use super::endpoint::Endpoint;
use super::link::{Drops, Link};
use crate::config::Name;

/// Watches its peer if it has one, and otherwise its endpoint.
pub struct Stream {
    name: Name,
    endpoint: Endpoint,
    peer: Option<Peer>,
    /// Keeps retries out of the log.
    has_said_why_it_waits: bool,
    log_limit: LogLimit,
}

struct Peer {
    socket: Socket,
    is_connected: bool,
    is_readable: bool,
}

impl Stream {
    pub fn new(name: Name, endpoint: Endpoint) -> Self {
        let log_limit = LogLimit::default();
        Self { name, endpoint, peer: None, has_said_why_it_waits: false, log_limit }
    }

    fn watched(&self) -> Events {
        match &self.peer {
            Some(peer) => {
                Events::new(&peer.socket, EventSet::IN | EventSet::OUT | EventSet::EDGE_TRIGGERED)
            }
            None => Events::new(&self.endpoint, EventSet::IN),
        }
    }

    fn replace_peer(&mut self, peer: Option<Peer>, ops: &mut EventOps) -> Option<Peer> {
        ops.remove(self.watched()).expect("the descriptor is being watched");
        let old = mem::replace(&mut self.peer, peer);
        self.init(ops);
        old
    }

    fn hang_up(&mut self, cause: &io::Error, ops: &mut EventOps) {
        let was_connected = self.replace_peer(None, ops).is_some_and(|peer| peer.is_connected);
        if !was_connected {
            self.say_why_it_waits(cause);
        } else if self.log_limit.allow() {
            match cause.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
                    info!("{}: the peer disconnected", self.name);
                }
                _ => warn!("{}: dropped the peer: {cause}", self.name),
            }
        }
    }

    fn say_why_it_waits(&mut self, cause: &io::Error) {
        if !mem::replace(&mut self.has_said_why_it_waits, true) && self.log_limit.allow() {
            info!("{}: waiting for a peer: {cause}", self.name);
        }
    }
}

impl MutEventSubscriber for Stream {
    fn init(&mut self, ops: &mut EventOps) {
        ops.add(self.watched()).expect("epoll takes a new descriptor");
    }

    fn process(&mut self, events: Events, ops: &mut EventOps) {
        let Some(peer) = &mut self.peer else {
            match self.endpoint.next_peer() {
                Ok(socket) => {
                    let peer = Peer { socket, is_connected: false, is_readable: false };
                    self.replace_peer(Some(peer), ops);
                }
                Err(error) => self.say_why_it_waits(&error),
            }
            return;
        };
        // Errors and hang-ups show in a read, after the frames that came before them.
        peer.is_readable |= events.event_set() != EventSet::OUT;
        if !peer.is_connected && !events.event_set().contains(EventSet::ERROR) {
            peer.is_connected = true;
            self.has_said_why_it_waits = false;
            if self.log_limit.allow() {
                info!("{}: a peer connected", self.name);
            }
        }
    }
}

impl Link for Stream {
    fn has_input(&self) -> bool {
        self.peer.as_ref().is_some_and(|peer| peer.is_readable)
    }

    fn receive(&mut self, frames: &mut FrameBuffer, drops: &mut Drops, ops: &mut EventOps) {
        let Some(peer) = &mut self.peer else { return };
        if !peer.is_readable || !frames.has_room() {
            return;
        }
        match frames.read_from(&peer.socket) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => peer.is_readable = false,
            Err(error) => {
                drops.extend(frames.discard_partial_frame().then_some((DropCause::BadLength, 1)));
                self.hang_up(&error, ops);
            }
        }
    }

    fn send(&mut self, frames: &mut FrameBuffer, drops: &mut Drops) {
        let is_held_up = self.peer.as_ref().is_some_and(|peer| {
            peer.is_connected
                && frames.write_to(&peer.socket).is_err_and(|e| e.kind() == ErrorKind::WouldBlock)
        });
        // After any other error it is `receive` that hangs up.
        if !is_held_up && !frames.is_empty() {
            drops.push((DropCause::NoPeer, frames.clear()));
        }
    }
}
