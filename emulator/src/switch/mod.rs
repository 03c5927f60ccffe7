//! A learning Ethernet switch, with a bounded queue of frames for each port.
//!
//! A frame passes `faults`, its sender's `link`, the choice of port, and that port's link. With no
//! rules and no shaped links, that is one push onto a queue.

mod drops;
mod faults;
mod link;
mod port;
mod transit;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use wasmnic_spec::inet::ethernet;

pub use self::drops::DropCause;
pub use self::link::{EcnSpec, LinkSpec};
pub(crate) use self::port::Attachment;
use self::port::Port;
use self::transit::{Hop, Transit};
use crate::fault::{Rule, WireFault};
use crate::ids::Nanos;
use crate::limits;
use crate::net::decode::decode_frame;
use crate::net::{Frame, FramePool, Headers, Mac, Recipe, ecn};
use crate::record::Record;
use crate::trace::Tracer;

/// What a NIC takes from outside in one round. Few, so that they are still in cache.
const ROUND_FRAMES: usize = 128;
const LEARNED_ADDRESSES: usize = 1 << 14;
/// How late a real timer may fire. A NIC gives a shaped link enough to bridge that.
const TIMER_SLACK: Nanos = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortId(usize);

/// A frame as its sender hands it to the switch.
pub struct Sighting<'a> {
    /// The name of the NIC or port.
    pub sender: &'a str,
    pub time: Duration,
    pub frame: &'a [u8],
    /// What faults did to it, or nothing.
    pub note: &'a str,
}

/// A frame on its way from the switch.
pub struct Arrival<'a> {
    /// The name of the NIC or port.
    pub receiver: &'a str,
    /// From its first bit to its last.
    pub nanos: Range<u64>,
    pub frame: &'a [u8],
}

pub(crate) type Observer = Box<dyn FnMut(Sighting) + Send>;
pub(crate) type ArrivalObserver = Box<dyn FnMut(Arrival) + Send>;

pub(crate) struct Switch {
    ports: Vec<Port>,
    learned: FxHashMap<Mac, PortId>,
    /// The latest frame's port, source and destination, and where it went.
    latest_route: Option<((PortId, Mac, Mac), PortId)>,
    transit: Transit,
    random: Rng,
    timer_slack: Nanos,
    has_pfc: bool,
    pub faults: Vec<(Rule, WireFault)>,
    pub pool: FramePool,
    pub observer: Option<Observer>,
    pub arrival_observer: Option<ArrivalObserver>,
    pub tracer: Option<Tracer>,
    pub now: Nanos,
}

impl Default for Switch {
    fn default() -> Self {
        Self {
            ports: Vec::new(),
            learned: FxHashMap::default(),
            latest_route: None,
            transit: Transit::default(),
            random: Rng::with_seed(0),
            timer_slack: TIMER_SLACK,
            has_pfc: false,
            faults: Vec::new(),
            pool: FramePool::default(),
            observer: None,
            arrival_observer: None,
            tracer: None,
            now: 0,
        }
    }
}

impl Port {
    /// A NIC empties its queue in each round, and a sender's frames beyond its share of a round
    /// wait in that sender's own queue. So unicast to a NIC needs no bound here.
    #[inline(always)]
    fn refusal(&self, now: Nanos) -> Option<DropCause> {
        if self.down_until > now {
            return Some(DropCause::LinkDown);
        }
        (self.attachment == Attachment::Outside && self.is_full()).then_some(DropCause::QueueFull)
    }

    #[inline(always)]
    fn ready_at(&self, timer_slack: Nanos) -> Nanos {
        let runs_low = self.shape.as_ref().map_or(0, link::ShapedLink::runs_low_at);
        self.paused_until.max(runs_low.saturating_sub(timer_slack / 2))
    }
}

impl Switch {
    pub fn add_port(&mut self, name: &str, kind: Attachment, link: Option<LinkSpec>) -> PortId {
        self.has_pfc |= link.is_some_and(|link| link.pfc);
        self.ports.push(Port::new(name, kind, link));
        PortId(self.ports.len() - 1)
    }

    pub fn use_virtual_time(&mut self, seed: u64) {
        (self.random, self.timer_slack) = (Rng::with_seed(seed), 0);
    }

    pub fn find(&self, name: &str) -> Option<PortId> {
        self.ports.iter().position(|port| port.name == name).map(PortId)
    }

    pub fn describe(&self) -> Vec<Record> {
        self.ports.iter().map(|port| port.describe(self.now)).collect()
    }

    pub fn set_icrc(&mut self, port: PortId, recipe: Option<Recipe>) {
        self.ports[port.0].icrc = recipe;
    }

    pub fn set_link(&mut self, port: PortId, up: bool) {
        self.ports[port.0].down_until = if up { 0 } else { Nanos::MAX };
    }

    /// The link is up from this time on.
    #[inline(always)]
    pub fn down_until(&self, port: PortId) -> Nanos {
        self.ports[port.0].down_until
    }

    /// How often the switch has told the port's NIC to pause.
    #[inline(always)]
    pub fn pauses(&self, port: PortId) -> u64 {
        self.ports[port.0].counters.pauses
    }

    /// How many more frames the port's NIC may send now.
    #[inline(always)]
    pub fn room(&self, from: PortId) -> usize {
        let port = &self.ports[from.0];
        match &port.shape {
            _ if port.paused_until > self.now => 0,
            Some(link) => link.room(self.now + self.timer_slack, self.now),
            None => usize::MAX,
        }
    }

    /// When the NIC should send more.
    #[inline(always)]
    pub fn ready_at(&self, from: PortId) -> Nanos {
        self.ports[from.0].ready_at(self.timer_slack)
    }

    /// Whether a frame from outside should wait for a later round.
    pub fn is_busy(&self, from: PortId, destination: Mac) -> bool {
        let to = self.learned.get(&destination).map(|port| &self.ports[port.0]);
        to.is_some_and(|to| to.attachment == Attachment::Nic && to.queue.len() >= ROUND_FRAMES)
            || self.ports[from.0].in_transit[0] >= limits::FRAMES_IN_TRANSIT
            || self.ready_at(from) > self.now
    }

    #[inline(always)]
    pub fn forward(&mut self, from: PortId, frame: Frame) {
        self.ports[from.0].counters.frames_in += 1;
        if self.faults.is_empty() {
            self.observe(from, &frame, "");
            self.leave(from, frame, self.now);
        } else {
            self.send_through_faults(from, frame);
        }
    }

    #[inline(always)]
    fn leave(&mut self, from: PortId, frame: Frame, now: Nanos) {
        let port = &mut self.ports[from.0];
        if frame.stays_inside {
            port.deliver(frame);
        } else if port.down_until > now {
            self.drop_at(from, DropCause::LinkDown, frame);
        } else if let Some(link) = &mut port.shape {
            let start = link.send_up(now.max(port.paused_until), frame.len());
            self.send_up_at(start, from, frame, now);
        } else if port.paused_until > now {
            let until = port.paused_until;
            self.postpone(until, Hop::Leaving(from), frame);
        } else {
            self.route(from, frame, now);
        }
    }

    /// A sender works ahead of its link, and a pause must stop those frames too.
    fn send_up_at(&mut self, start: Nanos, from: PortId, frame: Frame, now: Nanos) {
        let port = &self.ports[from.0];
        if self.has_pfc && start > now {
            self.postpone(start, Hop::Waiting { from, paused: port.counters.paused }, frame);
        } else {
            let link = port.shape.as_ref().expect("only a shaped link has turns");
            self.postpone(link.arrival(start, frame.len()).end, Hop::ToSwitch(from), frame);
        }
    }

    #[inline(always)]
    fn route(&mut self, from: PortId, frame: Frame, now: Nanos) {
        let way = (from, Mac(ethernet::SOURCE.get(&frame)), Mac::destination_of(&frame));
        if self.latest_route.is_none_or(|(latest, _)| latest != way) {
            self.learn(way.1, from);
            self.latest_route = self.learned.get(&way.2).map(|&to| (way, to));
        }
        match self.latest_route {
            Some((_, to)) if to == from => self.drop_at(from, DropCause::NoDestination, frame),
            Some((_, to)) => self.send_down(from, to, frame, now),
            None if self.ports.len() == 1 => self.drop_at(from, DropCause::NoDestination, frame),
            None => {
                for to in (0..self.ports.len()).map(PortId).filter(|&to| to != from) {
                    let copy = self.pool.copy_of(&frame);
                    match self.ports[to.0].is_full() {
                        true => self.drop_at(to, DropCause::QueueFull, copy),
                        false => self.send_down(from, to, copy, now),
                    }
                }
                self.pool.recycle(frame);
            }
        }
    }

    #[inline(always)]
    fn send_down(&mut self, from: PortId, to: PortId, mut frame: Frame, now: Nanos) {
        let port = &mut self.ports[to.0];
        if let Some(cause) = port.refusal(now) {
            return self.drop_at(to, cause, frame);
        }
        let Some(link) = &mut port.shape else { return port.deliver(frame) };
        if !link.has_buffer_for(now, frame.len()) {
            link.pause(now).inspect(|&until| self.ports[from.0].pause(now, until));
            return self.drop_at(to, DropCause::BufferFull, frame);
        }
        if self.random.f64() < link.chance_of_mark(now)
            && let Some(ip) = Headers::parse(&frame).ip.filter(ecn::is_capable)
        {
            ecn::mark(&mut frame, &ip);
            port.counters.marked += 1;
        }
        let start = link.send_down(now, frame.len());
        let nanos = link.arrival(start, frame.len());
        if let Some(observer) = &mut self.arrival_observer {
            observer(Arrival { receiver: &port.name, nanos: nanos.clone(), frame: &frame });
        }
        link.pause(now).inspect(|&until| self.ports[from.0].pause(now, until));
        self.postpone(nanos.end, Hop::ToPort(to), frame);
    }

    fn drop_at(&mut self, port: PortId, cause: DropCause, frame: Frame) {
        self.count_drops(port, cause, 1);
        self.pool.recycle(frame);
    }

    pub fn count_drops(&mut self, port: PortId, cause: DropCause, frames: u64) {
        self.ports[port.0].counters.drops.add(cause, frames);
    }

    /// For a NIC that is dead.
    pub fn drop_waiting(&mut self, port: PortId) {
        self.count_drops(port, DropCause::NoPeer, self.waiting(port).len() as u64);
        self.discard(port, usize::MAX);
    }

    /// Gives a NIC a copy of a frame that it also sends to the wire.
    pub fn copy_to(&mut self, port: PortId, frame: &Frame, loopback_domain: Option<u32>) {
        let mut copy = self.pool.copy_of(frame);
        (copy.stays_inside, copy.loopback_domain) = (true, loopback_domain);
        copy.unheard_by = frame.unheard_by;
        match self.ports[port.0].is_full() {
            true => self.drop_at(port, DropCause::QueueFull, copy),
            false => self.ports[port.0].queue.push_back(copy),
        }
    }

    pub fn waiting(&self, port: PortId) -> &VecDeque<Frame> {
        &self.ports[port.0].queue
    }

    pub fn take(&mut self, port: PortId) -> Option<Frame> {
        self.ports[port.0].queue.pop_front()
    }

    pub fn discard(&mut self, port: PortId, frames: usize) {
        let queue = &mut self.ports[port.0].queue;
        queue.drain(..frames.min(queue.len())).for_each(|frame| self.pool.recycle(frame));
    }

    pub fn learn(&mut self, source: Mac, port: PortId) {
        if source.is_group() || self.learned.get(&source) == Some(&port) {
            return;
        }
        if self.learned.len() == LEARNED_ADDRESSES {
            self.learned.clear();
        }
        self.learned.insert(source, port);
    }

    #[inline(always)]
    fn observe(&mut self, from: PortId, frame: &[u8], note: &str) {
        let sender = &self.ports[from.0].name;
        if let Some(observer) = &mut self.observer {
            observer(Sighting { sender, time: Duration::from_nanos(self.now), frame, note });
        }
        if let Some(tracer) = &self.tracer {
            let noted = if note.is_empty() { Record::default() } else { Record::of("note", note) };
            tracer.emit(self.now, sender, "packet", noted.join(decode_frame(frame)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(switch: &mut Switch, from: PortId, source: u64, destination: u64) {
        let mut frame = switch.pool.take();
        frame.append(&[0; 60]);
        ethernet::SOURCE.set(&mut frame, source);
        ethernet::DESTINATION.set(&mut frame, destination);
        switch.forward(from, frame);
    }

    fn three_ports() -> (Switch, [PortId; 3]) {
        let mut switch = Switch::default();
        let kinds = [Attachment::Nic, Attachment::Nic, Attachment::Outside];
        let ports = kinds.map(|attachment| switch.add_port("port", attachment, None));
        (switch, ports)
    }

    #[test]
    fn unknown_addresses_flood_and_learned_ones_do_not() {
        let (mut switch, ports) = three_ports();
        send(&mut switch, ports[0], 0xa, 0xb);
        assert_eq!(ports.map(|port| switch.waiting(port).len()), [0, 1, 1]);
        send(&mut switch, ports[1], 0xb, 0xa);
        assert_eq!(ports.map(|port| switch.waiting(port).len()), [1, 1, 1]);
    }

    #[test]
    fn pfc_loses_nothing_of_what_a_sender_has_not_yet_put_on_its_link() {
        let link = |gbps: u64| LinkSpec {
            bits_per_second: gbps * 1_000_000_000,
            delay: Duration::from_micros(1),
            buffer_bytes: 64 << 10,
            ecn: None,
            pfc: true,
        };
        for senders_link in [None, Some(link(100))] {
            let mut switch = Switch::default();
            let from = switch.add_port("from", Attachment::Nic, senders_link);
            let to = switch.add_port("to", Attachment::Nic, Some(link(1)));
            (0..2000).for_each(|number| send(&mut switch, from, 2 * number, 0xb));
            switch.advance(1_000_000_000);
            let sources = switch.waiting(to).iter().map(|frame| ethernet::SOURCE.get(frame));
            assert!(sources.eq((0..2000).map(|number| 2 * number)));
        }
    }

    #[test]
    fn unicast_is_dropped_at_a_full_outside_port_and_never_at_a_nic() {
        let (mut switch, ports) = three_ports();
        send(&mut switch, ports[1], 0xb, 0xb);
        send(&mut switch, ports[2], 0xc, 0xc);
        (0..3000).for_each(|_| send(&mut switch, ports[0], 0xa, 0xb));
        (0..3000).for_each(|_| send(&mut switch, ports[0], 0xa, 0xc));
        assert!(switch.is_busy(ports[0], Mac(0xb)) && !switch.is_busy(ports[0], Mac(0xc)));
        let dropped = ports.map(|port| switch.ports[port.0].counters.drops.lost());
        assert_eq!((switch.waiting(ports[2]).len(), dropped), (2048, [0, 0, 952]));
    }
}
