//! Which ports a frame is for, and the queue that it joins at each switch on its way.

use wasmnic_spec::inet::ethernet;

use super::drops::DropCause;
use super::fabric::Fabric;
use super::link::LinkSpec;
use super::wire::{Journey, Trail, WireId};
use crate::base::ids::{Nanos, PortId};
use crate::net::{Course, Frame, Headers, LinkLayer, Mac, Pause, ecn, flow_of};

const LEARNED_ADDRESSES: usize = 1 << 14;

impl Fabric {
    pub fn learn(&mut self, source: Mac, port: PortId) {
        if source.is_group() || self.learned.get(&source) == Some(&port) {
            return;
        }
        if self.learned.len() == LEARNED_ADDRESSES {
            self.learned.clear();
        }
        self.learned.insert(source, port);
    }

    /// After a change of the cables between switches.
    pub fn find_ways(&mut self) {
        let trunks = self.ports().iter().zip(0..).filter(|(port, _)| port.down_until == 0);
        let trunks =
            Vec::from_iter(trunks.filter_map(|(port, id)| {
                Some((port.switch, self[port.trunk()?].switch, PortId(id)))
            }));
        self.topology.find_ways(trunks.into_iter());
    }

    /// Those of one of the shortest ways between two ports.
    pub fn links_between(&self, from: PortId, to: PortId) -> Vec<LinkSpec> {
        let (mut ports, mut at) = (vec![from], self[from].switch);
        while let Some(exit) = self.exit(at, to, 0) {
            ports.push(exit);
            let Some(peer) = self[exit].trunk() else { break };
            at = self[peer].switch;
        }
        ports.into_iter().filter_map(|port| self[port].down.spec().copied()).collect()
    }

    fn exit(&self, switch: usize, to: PortId, flow: u64) -> Option<PortId> {
        match self[to].switch {
            last if last == switch => Some(to),
            last => self.topology.exit(switch, last, flow),
        }
    }

    /// A frame is handed to its sender's link.
    #[inline(always)]
    pub fn leave(&mut self, mut frame: Frame, now: Nanos) {
        let from = frame.sender();
        if frame.stays_inside() {
            let Course::ToFunction(to) = frame.echo().course else {
                return self.deliver(from, frame);
            };
            frame.let_out();
            self.hand_to(to, frame, now);
        } else if self[from].down_until > now {
            self.drop_at(from, DropCause::LinkDown, frame);
        } else if let Some(manager) = self[from].manager {
            self.hand_to(manager, frame, now);
        } else if self.is_instant {
            self.route(frame, now);
        } else {
            self.enter(WireId::Up(from), self.journey(frame, from), now);
        }
    }

    /// Between a manager and its function there is no wire, so the manager's cable plays no part.
    fn hand_to(&mut self, to: PortId, frame: Frame, now: Nanos) {
        let is_down = self[to].manager.is_some() && self[to].down_until > now;
        match is_down.then_some(DropCause::LinkDown).or(self[to].lack_of_room(&frame)) {
            Some(cause) => self.drop_at(to, cause, frame),
            None => self.deliver(to, frame),
        }
    }

    fn journey(&self, frame: Frame, to: PortId) -> Journey {
        let dcb = &self[frame.sender()].dcb;
        let (priority, is_far) =
            (dcb.classify(&frame), self[to].switch != self[frame.sender()].switch);
        let flow = if is_far { flow_of(&frame) } else { 0 };
        Journey {
            frame,
            priority,
            is_lossless: dcb.obeys.covers(priority),
            to,
            flow,
            trail: Trail::default(),
        }
    }

    /// A frame has reached its first switch.
    #[inline(always)]
    pub fn route(&mut self, frame: Frame, now: Nanos) {
        let from = frame.sender();
        if self.link_layer == LinkLayer::Infiniband {
            return self.relay(from, frame, Trail::default(), now);
        }
        let way = (from, Mac(ethernet::SOURCE.get(&frame)), Mac::destination_of(&frame));
        if self.latest_route.is_none_or(|(latest, _)| latest != way) {
            self.learn(way.1, from);
            self.latest_route = self.learned.get(&way.2).map(|&to| (way, to));
        }
        match self.latest_route {
            Some((_, to)) if to != from => self.send_to(to, frame, now),
            Some(_) => self.drop_at(from, DropCause::NoDestination, frame),
            None => self.flood(frame, now),
        }
    }

    /// Each port's copy travels by itself, so that none can circle.
    fn flood(&mut self, frame: Frame, now: Nanos) {
        let from = frame.sender();
        if let Some(pause) = Pause::parse(&frame) {
            self.obey(WireId::Down(from), pause, now);
        } else if self.ports().len() == 1 {
            self[from].counters.drops.add(DropCause::NoDestination, 1);
        } else {
            let mut share = frame.shares();
            for to in (0..self.ports().len()).map(PortId) {
                if to != from && self[to].trunk().is_none() && self[to].manager.is_none() {
                    self.send_to(to, share(), now);
                }
            }
        }
        self.recycle(frame);
    }

    #[inline(always)]
    fn send_to(&mut self, to: PortId, frame: Frame, now: Nanos) {
        match self[to].refusal(now, &frame) {
            Some(cause) => self.drop_at(to, cause, frame),
            None if self.is_instant => self.deliver(to, frame),
            None => self.pass_on(frame.sender(), self.journey(frame, to), now),
        }
    }

    /// A switch has got the frame on this port.
    pub fn pass_on(&mut self, entrance: PortId, journey: Journey, now: Nanos) {
        if self.link_layer == LinkLayer::Infiniband {
            return self.relay(entrance, journey.frame, journey.trail, now);
        }
        match self.exit(self[entrance].switch, journey.to, journey.flow) {
            Some(exit) => self.queue_at(entrance, exit, journey, now),
            None => self.drop_at(entrance, DropCause::NoDestination, journey.frame),
        }
    }

    /// The queue in front of a link with a rate drops, marks and pauses.
    pub fn queue_at(&mut self, entrance: PortId, exit: PortId, mut journey: Journey, now: Nanos) {
        let Some(&link) = self[exit].down.spec() else {
            return self.enter(WireId::Down(exit), journey, now);
        };
        let Journey { priority, is_lossless, ref mut frame, .. } = journey;
        let before = self[exit].down.queued_bytes(priority.into());
        let after = before + frame.len() as u64;
        if after > link.pauses_above() && (link.pfc || is_lossless) {
            self.hold_sender(entrance, exit, priority, now);
        }
        // InfiniBand's credits leave no frame in flight without room, however long the link.
        let has_credit = is_lossless && self.link_layer == LinkLayer::Infiniband;
        if after > link.buffer_bytes && !has_credit {
            return self.drop_at(exit, DropCause::BufferFull, journey.frame);
        }
        let chance = link.chance_of_mark(before);
        if chance > 0.0
            && self.random.f64() < chance
            && let Some(ip) = Headers::parse(frame).ip.filter(ecn::is_capable)
        {
            ecn::mark(frame, &ip);
            self[exit].counters.marked += 1;
        }
        self.enter(WireId::Down(exit), journey, now);
    }
}
