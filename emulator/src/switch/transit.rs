//! Frames that are on a slow link or held up by a fault, in the order of their arrival.

use std::collections::BTreeMap;

use super::{Attachment, DropCause, PortId, Switch};
use crate::ids::Nanos;
use crate::limits;
use crate::net::Frame;

/// A time of arrival, and a serial number that keeps equal times in order.
pub type Ticket = (Nanos, u64);

#[derive(Clone, Copy)]
pub enum Hop {
    /// Has yet to leave this port.
    Leaving(PortId),
    /// Waits for its turn on this port's link, where a pause can still stop it.
    Waiting {
        from: PortId,
        /// The port's total of pauses when that turn was planned.
        paused: Nanos,
    },
    ToSwitch(PortId),
    ToPort(PortId),
}

#[derive(Default)]
pub struct Transit {
    frames: BTreeMap<Ticket, (Hop, Frame)>,
    serial: u64,
}

impl Hop {
    /// The port whose allowance the frame counts against, and the direction.
    fn charged_to(self) -> (usize, usize) {
        match self {
            Self::Leaving(port) | Self::Waiting { from: port, .. } | Self::ToSwitch(port) => {
                (port.0, 0)
            }
            Self::ToPort(port) => (port.0, 1),
        }
    }
}

impl Switch {
    pub(super) fn postpone(&mut self, until: Nanos, hop: Hop, frame: Frame) -> Option<Ticket> {
        let (port, direction) = hop.charged_to();
        if self.ports[port].in_transit[direction] >= limits::FRAMES_IN_TRANSIT {
            self.drop_at(PortId(port), DropCause::TransitFull, frame);
            return None;
        }
        self.ports[port].in_transit[direction] += 1;
        self.transit.serial += 1;
        let ticket = (until, self.transit.serial);
        self.transit.frames.insert(ticket, (hop, frame));
        Some(ticket)
    }

    /// Lets a frame go on at `now`, unless it has already.
    pub(super) fn resume(&mut self, ticket: Ticket, now: Nanos) {
        let Some((hop, frame)) = self.transit.frames.remove(&ticket) else { return };
        let (port, direction) = hop.charged_to();
        self.ports[port].in_transit[direction] -= 1;
        match hop {
            Hop::Leaving(from) => self.leave(from, frame, now),
            Hop::Waiting { from, paused } => {
                let start = now + self.ports[port].counters.paused - paused;
                self.send_up_at(start, from, frame, now);
            }
            Hop::ToSwitch(from) => self.route(from, frame, now),
            Hop::ToPort(to) => match self.ports[to.0].refusal(now) {
                Some(cause) => self.drop_at(to, cause, frame),
                None => self.ports[to.0].deliver(frame),
            },
        }
    }

    /// Moves the clock on. Each frame goes on at its own time, however late the call is.
    pub fn advance(&mut self, now: Nanos) {
        self.now = now;
        while let Some((&ticket, _)) = self.transit.frames.first_key_value()
            && ticket.0 <= now
        {
            self.resume(ticket, ticket.0);
        }
    }

    /// When a frame next arrives, or an outside port may send again.
    pub fn deadline(&self) -> Option<Nanos> {
        let outside = self.ports.iter().filter(|port| port.attachment == Attachment::Outside);
        let ready = outside.map(|port| port.ready_at(self.timer_slack)).filter(|&at| at > self.now);
        ready.chain(self.transit.frames.first_key_value().map(|((at, _), _)| *at)).min()
    }
}
