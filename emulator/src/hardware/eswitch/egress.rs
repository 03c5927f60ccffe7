//! Where a finished frame goes, and what is counted on its way out.

use super::groups::cast_of;
use super::port::Port;
use super::steering::Steering;
use crate::base::ids::Qpn;
use crate::hardware::report::Counters;
use crate::net::{Cast, Course, Echo, Envelope, Frame, Mac};
use crate::wit::DropCause;
use crate::wit::steering::Point;

pub struct Egress<'a> {
    port: &'a Port,
    steering: &'a Steering,
    counters: &'a mut Counters,
}

pub enum Exit {
    Nowhere,
    Switch {
        /// The NIC receives a copy too.
        echoes: bool,
        is_sniffed: bool,
        /// The NIC's eswitch takes it first.
        is_forwarded: bool,
    },
}

impl<'a> Egress<'a> {
    #[inline(always)]
    pub fn new(port: &'a Port, steering: &'a Steering, counters: &'a mut Counters) -> Self {
        Self { port, steering, counters }
    }

    #[inline(always)]
    pub fn of_rdma(&mut self, frame: &mut Frame, envelope: &Envelope, sender: Qpn) -> Exit {
        let is_admitted = self.steering.admits(Point::SentRdma, frame, Some(sender), self.counters);
        if !is_admitted || !self.passes(frame) {
            return Exit::Nowhere;
        }
        if self.port.loops_back(envelope) {
            frame.keep_inside(Echo::default());
        }
        let echoes = envelope.is_multicast() && !self.port.members(envelope.destination).is_empty();
        let exit = self.exit(frame, sender, echoes);
        self.count_rdma(frame, 1);
        exit
    }

    #[inline(always)]
    fn exit(&self, frame: &mut Frame, sender: Qpn, echoes: bool) -> Exit {
        let is_forwarded = self.steering.looks_at(Point::Forwarding) && !frame.stays_inside();
        if is_forwarded {
            frame.keep_inside(Echo { course: Course::ToEswitch(sender), ..Echo::default() });
        }
        Exit::Switch { echoes, is_sniffed: self.steering.looks_at(Point::SentCopies), is_forwarded }
    }

    /// Whether all packets with these headers and this length go to the switch and nowhere else.
    #[inline(always)]
    pub fn lets_all_pass(&self, like: &Frame) -> bool {
        let is_open = self.port.is_open_to(like) && self.port.fits(like);
        is_open
            && !self.steering.looks_at_sent()
            && self.port.link_layer().cast_of(like) == Cast::Unicast
    }

    #[inline(always)]
    pub fn loops_back(&self, envelope: &Envelope) -> bool {
        self.port.loops_back(envelope)
    }

    #[inline(always)]
    pub fn count_rdma(&mut self, like: &Frame, packets: u64) {
        let cast = self.port.link_layer().cast_of(like);
        self.counters.port().sent.rdma.count(cast, like.len(), packets);
        self.counters.link().sent(like, packets);
    }

    pub fn of_ethernet(&mut self, frame: &mut Frame, sender: Qpn) -> Exit {
        if self.steering.looks_at(Point::SentFrames) {
            match self.steering.walk(Point::SentFrames, frame, Some(sender), self.counters).passed {
                Some(way) => way.changed.iter().for_each(|changed| frame.become_like(changed)),
                None => {
                    self.counters.count_drops(DropCause::ByRule, 1);
                    return Exit::Nowhere;
                }
            }
        }
        if !self.passes(frame) {
            return Exit::Nowhere;
        }
        self.counters.port().sent.ethernet.count(Mac::destination_of(frame).cast(), frame.len(), 1);
        let exit = self.exit(frame, sender, self.port.echoes(cast_of(frame)));
        self.counters.link().sent(frame, 1);
        exit
    }

    pub fn count_notification(&mut self) {
        self.counters.port().notifications_sent += 1;
    }

    /// Behind an eswitch, the port is only one of its exits.
    #[inline(always)]
    fn passes(&mut self, frame: &Frame) -> bool {
        self.steering.looks_at(Point::Forwarding) || self.port_takes(frame)
    }

    #[inline(always)]
    pub fn port_takes(&mut self, frame: &Frame) -> bool {
        if !self.port.is_open_to(frame) {
            self.counters.count_drops(DropCause::PortDisabled, 1);
            self.counters.link().discard(frame);
            return false;
        }
        self.counters.port().too_long_to_send += u64::from(!self.port.fits(frame));
        self.port.fits(frame)
    }
}
