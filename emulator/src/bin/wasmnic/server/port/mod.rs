//! Switch ports that lead out of the process.
//!
//! A port never blocks. If its peer is slow, its buffer fills, then the switch's queue for it, and
//! then the switch drops frames for this port alone.
//!
//! May import: `socket_file`.

mod buffer;
mod endpoint;
mod link;
mod stream;
mod tap;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use event_manager::{EventOps, MutEventSubscriber};
use wasmnic::{Engine, PortId};

use self::buffer::FrameBuffer;
use self::endpoint::Endpoint;
use self::link::{Drops, Link};
use self::stream::Stream;
use self::tap::Tap;
use crate::config::{self, PortKind};
use crate::files::RunFolder;

pub struct Port {
    id: PortId,
    link: Rc<RefCell<dyn Link>>,
    incoming: FrameBuffer,
    outgoing: FrameBuffer,
    /// The switch has frames that did not fit into `outgoing`.
    has_backlog: bool,
    /// Those that the switch has yet to count.
    drops: Drops,
}

impl Port {
    pub fn open(port: &config::Port, id: PortId, folder: &RunFolder) -> Result<Self> {
        let name = port.name.clone();
        let stream = |endpoint| Rc::new(RefCell::new(Stream::new(name.clone(), endpoint)));
        let link: Rc<RefCell<dyn Link>> = match &port.kind {
            PortKind::Listen(address) => stream(Endpoint::listen(address, folder)?),
            PortKind::Connect(address) => stream(Endpoint::connect(address, folder)?),
            PortKind::Tap(interface) => Rc::new(RefCell::new(Tap::open(name, interface.clone())?)),
        };
        let (incoming, outgoing) = Default::default();
        Ok(Self { id, link, incoming, outgoing, has_backlog: false, drops: Drops::new() })
    }

    pub fn subscriber(&self) -> Rc<RefCell<dyn MutEventSubscriber>> {
        self.link.clone()
    }

    pub fn receive(&mut self, ops: &mut EventOps) {
        self.link.borrow_mut().receive(&mut self.incoming, &mut self.drops, ops);
    }

    pub fn inject(&mut self, engine: &Engine, now: Duration) {
        self.incoming.pop_while(|frame| engine.inject(self.id, now, frame));
    }

    /// If not, and frames wait, the engine's alarm tells when to try again.
    pub fn may_inject(&self, engine: &Engine) -> bool {
        self.incoming.first().is_some_and(|frame| engine.takes(self.id, frame))
    }

    pub fn collect(&mut self, engine: &Engine) {
        self.drops.drain(..).for_each(|(cause, frames)| engine.count_drops(self.id, cause, frames));
        self.has_backlog = false;
        engine.collect(self.id, |frame| {
            self.has_backlog = !self.outgoing.push(frame);
            !self.has_backlog
        });
    }

    pub fn send(&mut self) {
        self.link.borrow_mut().send(&mut self.outgoing, &mut self.drops);
    }

    /// Whether it has work on the host's side that waits for no event.
    pub fn is_busy(&self) -> bool {
        (self.link.borrow().has_input() && self.incoming.has_room())
            || !self.drops.is_empty()
            || (self.has_backlog && self.outgoing.is_empty())
    }
}
