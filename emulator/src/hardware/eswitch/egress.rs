//! Where a finished frame goes, and what is counted on its way out.

use super::port::Port;
use super::steering::{Steering, cast_of};
use crate::base::ids::Qpn;
use crate::hardware::report::Counters;
use crate::net::{Envelope, Frame, Mac};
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
        let destination = envelope.destination_mac();
        self.counters.port().sent.rdma.count(destination, frame.len());
        frame.echo.stays_inside = self.port.loops_back(envelope);
        self.counters.link().sent(frame);
        match destination.is_group() && !self.port.members(envelope.destination).is_empty() {
            true => Exit::SwitchAndItself,
            false => Exit::Switch,
        }
    }

    pub fn of_ethernet(&mut self, frame: &Frame) -> Exit {
        if !self.passes(frame) {
            return Exit::Nowhere;
        }
        self.counters.port().sent.ethernet.count(Mac::destination_of(frame), frame.len());
        self.counters.link().sent(frame);
        if self.port.echoes(cast_of(frame)) { Exit::SwitchAndItself } else { Exit::Switch }
    }

    pub fn count_notification(&mut self) {
        self.counters.port().notifications_sent += 1;
    }

    #[inline(always)]
    fn passes(&mut self, frame: &Frame) -> bool {
        if !self.port.is_enabled() {
            self.counters.count_drops(DropCause::PortDisabled, 1);
            self.counters.link().sent(frame);
            return false;
        }
        self.counters.port().too_long_to_send += u64::from(!self.port.fits(frame));
        self.port.fits(frame)
    }
}
