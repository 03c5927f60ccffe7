//! What will happen on the links, in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::wire::WireId;
use crate::base::ids::{Nanos, PortId};
use crate::net::{Pause, Priority};

pub enum Event {
    /// The wire may be able to send.
    Wake(WireId),
    /// The oldest frame on the wire has arrived.
    Land(WireId),
    /// A pause frame has reached the sender on this wire.
    Pause(WireId, Pause),
    /// A pause that is still wanted must be asked for again.
    Refresh(WireId, Priority),
    /// A fault has held this frame of the port back for long enough.
    Release(PortId, u64),
    /// The outage of an InfiniBand link is over.
    Train(PortId),
}

#[derive(Default)]
pub struct Events {
    /// With a serial number that keeps equal times in order, and a position in `slots`.
    times: BinaryHeap<Reverse<(Nanos, u64, usize)>>,
    slots: slab::Slab<Event>,
    serial: u64,
}

impl Events {
    pub fn add(&mut self, at: Nanos, event: Event) {
        self.serial += 1;
        self.times.push(Reverse((at, self.serial, self.slots.insert(event))));
    }

    #[inline]
    pub fn next_time(&self) -> Option<Nanos> {
        self.times.peek().map(|Reverse((at, ..))| *at)
    }

    #[inline]
    pub fn take_due(&mut self, now: Nanos) -> Option<(Nanos, Event)> {
        self.next_time().filter(|&at| at <= now)?;
        let Reverse((at, _, slot)) = self.times.pop()?;
        Some((at, self.slots.remove(slot)))
    }
}
