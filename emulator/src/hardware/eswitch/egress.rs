//! Where a finished frame goes, and what is counted on its way out.

use super::port::Port;
use super::steering::{Steering, cast_of};
use crate::base::ids::Qpn;
use crate::hardware::report::Counters;
use crate::net::{Echo, Envelope, Frame, Mac};
use crate::wit::DropCause;

pub struct Egress<'a> {
    port: &'a Port,
    steering: &'a Steering,
    counters: &'a mut Counters,
}

pub enum Exit {
    Nowhere,
    Switch,
    /// The NIC receives a copy too.
    SwitchAndItself,
}

impl<'a> Egress<'a> {
    #[inline(always)]
    pub fn new(port: &'a Port, steering: &'a Steering, counters: &'a mut Counters) -> Self {
        Self { port, steering, counters }
    }

    #[inline(always)]
    pub fn of_roce(&mut self, frame: &mut Frame, envelope: &Envelope, sender: Qpn) -> Exit {
        if !self.steering.admits_sent(frame, sender, self.counters) || !self.passes(frame) {
            return Exit::Nowhere;
        }
        if self.port.loops_back(envelope) {
            frame.keep_inside(Echo::default());
        }
        self.count_roce(frame, 1);
        let destination = envelope.destination_mac();
        match destination.is_group() && !self.port.members(envelope.destination).is_empty() {
            true => Exit::SwitchAndItself,
            false => Exit::Switch,
        }
    }

    /// Whether all packets with these headers and this length go to the switch and nowhere else.
    #[inline(always)]
    pub fn lets_all_pass(&self, like: &Frame) -> bool {
        let is_open = self.port.is_enabled() && self.port.fits(like);
        is_open && !self.steering.looks_at_sent() && !Mac::destination_of(like).is_group()
    }

    #[inline(always)]
    pub fn loops_back(&self, envelope: &Envelope) -> bool {
        self.port.loops_back(envelope)
    }

    #[inline(always)]
    pub fn count_roce(&mut self, like: &Frame, packets: u64) {
        self.counters.port().sent.rdma.count(Mac::destination_of(like), like.len(), packets);
        self.counters.link().sent(like, packets);
    }

    pub fn of_ethernet(&mut self, frame: &Frame) -> Exit {
        if !self.passes(frame) {
            return Exit::Nowhere;
        }
        self.counters.port().sent.ethernet.count(Mac::destination_of(frame), frame.len(), 1);
        self.counters.link().sent(frame, 1);
        if self.port.echoes(cast_of(frame)) { Exit::SwitchAndItself } else { Exit::Switch }
    }

    pub fn count_notification(&mut self) {
        self.counters.port().notifications_sent += 1;
    }

    #[inline(always)]
    fn passes(&mut self, frame: &Frame) -> bool {
        if !self.port.is_enabled() {
            self.counters.count_drops(DropCause::PortDisabled, 1);
            self.counters.link().sent(frame, 1);
            return false;
        }
        self.counters.port().too_long_to_send += u64::from(!self.port.fits(frame));
        self.port.fits(frame)
    }
}
