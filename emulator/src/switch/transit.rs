//! Frames that are on a slow link or held up by a fault, in the order of their arrival.

use std::collections::BTreeMap;

use crate::base::ids::{Nanos, PortId};
use crate::base::limits;
use crate::net::Frame;

/// A time of arrival, and a serial number that keeps equal times in order.
pub type Ticket = (Nanos, u64);

#[derive(Clone, Copy)]
pub enum Hop {
    /// Has yet to leave its sender.
    Leaving,
    /// Waits for its turn on its sender's link, where a pause can still stop it. This is the
    /// sender's total of pauses when that turn was planned.
    Waiting(Nanos),
    ToSwitch,
    ToPort(PortId),
}

#[derive(Default)]
pub struct Transit {
    frames: BTreeMap<Ticket, (Hop, Frame)>,
    serial: u64,
    /// For each port, the frames on their way to the switch, and from it.
    counts: Vec<[usize; 2]>,
}

impl Hop {
    /// The port whose link the frame is on.
    pub fn port(self, frame: &Frame) -> PortId {
        if let Self::ToPort(port) = self { port } else { frame.sender() }
    }

    fn direction(self) -> usize {
        matches!(self, Self::ToPort(_)).into()
    }
}

impl Transit {
    pub fn add_port(&mut self) {
        self.counts.push([0; 2]);
    }

    pub fn has_room(&self, port: PortId, hop: Hop) -> bool {
        self.counts[port.0][hop.direction()] < limits::FRAMES_IN_TRANSIT
    }

    pub fn put(&mut self, until: Nanos, hop: Hop, frame: Frame) -> Ticket {
        self.counts[hop.port(&frame).0][hop.direction()] += 1;
        self.serial += 1;
        self.frames.insert((until, self.serial), (hop, frame));
        (until, self.serial)
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<(Hop, Frame)> {
        let (hop, frame) = self.frames.remove(&ticket)?;
        self.counts[hop.port(&frame).0][hop.direction()] -= 1;
        Some((hop, frame))
    }

    #[inline]
    pub fn first(&self) -> Option<Ticket> {
        self.frames.first_key_value().map(|(ticket, _)| *ticket)
    }
}
