//! The way of a frame from its sender's link to the inbox of its destination.

use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::atomic::Ordering;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use wasmnic_spec::inet::ethernet;

use super::drops::DropCause;
use super::link::{LinkSpec, ShapedLink};
use super::observers::{Arrival, ArrivalObserver};
use super::pace::Pace;
use super::port::{Attachment, Port};
use super::transit::{Hop, Ticket, Transit};
use crate::base::ids::{Nanos, PortId};
use crate::net::{Frame, Headers, Mac, ecn};

const LEARNED_ADDRESSES: usize = 1 << 14;
const REAL_TIMER_SLACK: Nanos = 200_000;

pub(super) struct Fabric {
    ports: Vec<Port>,
    outside_ports: Vec<PortId>,
    learned: FxHashMap<Mac, PortId>,
    /// The latest frame's port, source and destination, and where it went.
    latest_route: Option<((PortId, Mac, Mac), PortId)>,
    transit: Transit,
    random: Rng,
    timer_slack: Nanos,
    has_pfc: bool,
    arrival_observer: Option<ArrivalObserver>,
    now: Nanos,
    /// The NICs that have news, and have yet to be woken.
    stirred: Vec<PortId>,
    outside_has_news: bool,
}

impl Default for Fabric {
    fn default() -> Self {
        Self {
            ports: Vec::new(),
            outside_ports: Vec::new(),
            learned: FxHashMap::default(),
            latest_route: None,
            transit: Transit::default(),
            random: Rng::with_seed(0),
            timer_slack: REAL_TIMER_SLACK,
            has_pfc: false,
            arrival_observer: None,
            now: 0,
            stirred: Vec::new(),
            outside_has_news: false,
        }
    }
}

impl Index<PortId> for Fabric {
    type Output = Port;

    #[inline(always)]
    fn index(&self, port: PortId) -> &Port {
        &self.ports[port.0]
    }
}

impl IndexMut<PortId> for Fabric {
    #[inline(always)]
    fn index_mut(&mut self, port: PortId) -> &mut Port {
        &mut self.ports[port.0]
    }
}

impl Fabric {
    pub fn add_port(&mut self, name: &str, attached: Attachment, link: Option<LinkSpec>) -> PortId {
        let (id, shape) = (PortId(self.ports.len()), link.map(ShapedLink::new));
        self.has_pfc |= link.is_some_and(|link| link.pfc);
        self.outside_ports.extend(matches!(attached, Attachment::Outside { .. }).then_some(id));
        let pace = Pace { shape, timer_slack: self.timer_slack, ..Pace::default() };
        self.ports.push(Port::new(id, name, attached, pace));
        self.transit.add_port();
        id
    }

    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    /// For the ports that are added from now on.
    pub fn use_virtual_time(&mut self, seed: u64) {
        (self.random, self.timer_slack) = (Rng::with_seed(seed), 0);
    }

    pub fn on_arrival(&mut self, observer: ArrivalObserver) {
        self.arrival_observer = Some(observer);
    }

    pub fn now(&self) -> Nanos {
        self.now
    }

    /// Moves the clock on. Each frame goes on at its own time, however late the call is.
    #[inline]
    pub fn advance(&mut self, now: Nanos) {
        self.now = self.now.max(now);
        while let Some(ticket) = self.transit.first().filter(|&(at, _)| at <= now) {
            self.resume(ticket, ticket.0);
        }
    }

    /// When a frame next arrives, or an outside port may send again.
    pub fn deadline(&self) -> Option<Nanos> {
        let ready = self.outside_ports.iter().map(|&port| self[port].pace.ready_at());
        ready.filter(|&at| at > self.now).chain(self.transit.first().map(|(at, _)| at)).min()
    }

    pub fn has_credit(&self, from: PortId, destination: Mac) -> bool {
        self.learned.get(&destination).is_none_or(|&to| self[to].gives_credit_to(from))
    }

    pub fn link_takes_more(&self, from: PortId) -> bool {
        self.transit.has_room(from, Hop::ToSwitch) && self[from].pace.ready_at() <= self.now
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
    pub fn leave(&mut self, frame: Frame, now: Nanos) {
        let from = frame.sender();
        let pace = &mut self.ports[from.0].pace;
        if frame.stays_inside() {
            self.deliver(from, frame);
        } else if pace.down_until > now {
            self.drop_at(from, DropCause::LinkDown, frame);
        } else if let Some(start) = pace.book(now, frame.len()) {
            self.send_up_at(start, frame, now);
        } else if pace.paused_until > now {
            let until = pace.paused_until;
            self.postpone(until, Hop::Leaving, frame);
        } else {
            self.route(frame, now);
        }
    }

    /// A sender works ahead of its link, and a pause must stop those frames too.
    fn send_up_at(&mut self, start: Nanos, frame: Frame, now: Nanos) {
        let port = &self[frame.sender()];
        if self.has_pfc && start > now {
            self.postpone(start, Hop::Waiting(port.counters.paused), frame);
        } else {
            let link = port.pace.shape.as_ref().expect("only a shaped link has turns");
            self.postpone(link.arrival(start, frame.len()).end, Hop::ToSwitch, frame);
        }
    }

    #[inline(always)]
    fn route(&mut self, frame: Frame, now: Nanos) {
        let from = frame.sender();
        let way = (from, Mac(ethernet::SOURCE.get(&frame)), Mac::destination_of(&frame));
        if self.latest_route.is_none_or(|(latest, _)| latest != way) {
            self.learn(way.1, from);
            self.latest_route = self.learned.get(&way.2).map(|&to| (way, to));
        }
        match self.latest_route {
            Some((_, to)) if to != from => self.send_down(to, frame, now),
            None if self.ports.len() > 1 => self.flood(frame, now),
            _ => self.drop_at(from, DropCause::NoDestination, frame),
        }
    }

    fn flood(&mut self, frame: Frame, now: Nanos) {
        let mut share = frame.shares();
        for to in (0..self.ports.len()).map(PortId).filter(|&to| to != frame.sender()) {
            self.send_down(to, share(), now);
        }
        self.recycle(frame);
    }

    #[inline(always)]
    fn send_down(&mut self, to: PortId, frame: Frame, now: Nanos) {
        match self[to].refusal(now, frame.sender(), frame.is_shared()) {
            Some(cause) => self.drop_at(to, cause, frame),
            None if self[to].pace.shape.is_some() => self.buffer(to, frame, now),
            None => self.deliver(to, frame),
        }
    }

    /// The queue in front of a shaped link drops, marks and pauses.
    fn buffer(&mut self, to: PortId, mut frame: Frame, now: Nanos) {
        let Port { name, pace, counters, .. } = &mut self.ports[to.0];
        let link = pace.shape.as_mut().expect("only a shaped link has a buffer");
        let arrival = link.has_buffer_for(now, frame.len()).then(|| {
            if self.random.f64() < link.chance_of_mark(now)
                && let Some(ip) = Headers::parse(&frame).ip.filter(ecn::is_capable)
            {
                ecn::mark(&mut frame, &ip);
                counters.marked += 1;
            }
            let start = link.send_down(now, frame.len());
            link.arrival(start, frame.len())
        });
        if let Some((observer, nanos)) = self.arrival_observer.as_mut().zip(arrival.clone()) {
            observer(Arrival { receiver: name, nanos, frame: &frame });
        }
        if link.pause(now).is_some_and(|until| self[frame.sender()].pause(now, until)) {
            self.stir(frame.sender());
        }
        match arrival {
            Some(nanos) => _ = self.postpone(nanos.end, Hop::ToPort(to), frame),
            None => self.drop_at(to, DropCause::BufferFull, frame),
        }
    }

    #[inline(always)]
    fn deliver(&mut self, to: PortId, frame: Frame) {
        let (from, port) = (frame.sender(), &mut self[to]);
        port.counters.frames_out += 1;
        port.counters.bytes_out += frame.len() as u64;
        if port.inbox.push(frame) {
            self[from].debts += 1;
        }
        self.stir(to);
    }

    /// Takes the oldest frame from a port's inbox, which returns its credit.
    #[inline(always)]
    pub fn take(&mut self, port: PortId) -> Option<Frame> {
        let (frame, frees) = self[port].inbox.pop()?;
        if frees {
            self[frame.sender()].debts -= 1;
            self.tell_of_credit(frame.sender());
        }
        Some(frame)
    }

    pub fn set_stalled(&mut self, port: PortId, stalled: bool) {
        if let Attachment::Outside { is_stalled } = &mut self[port].attachment
            && !mem::replace(is_stalled, stalled)
            && stalled
        {
            let senders = Vec::from_iter(self[port].inbox.senders_without_credit());
            senders.into_iter().for_each(|sender| self.tell_of_credit(sender));
        }
    }

    fn tell_of_credit(&mut self, sender: PortId) {
        self[sender].has_new_credit = true;
        self.stir(sender);
    }

    pub fn postpone(&mut self, until: Nanos, hop: Hop, frame: Frame) -> Option<Ticket> {
        let port = hop.port(&frame);
        if !self.transit.has_room(port, hop) {
            self.drop_at(port, DropCause::TransitFull, frame);
            return None;
        }
        Some(self.transit.put(until, hop, frame))
    }

    /// Lets a frame go on at `now`, unless it has already.
    pub fn resume(&mut self, ticket: Ticket, now: Nanos) {
        let Some((hop, frame)) = self.transit.take(ticket) else { return };
        match hop {
            Hop::Leaving => self.leave(frame, now),
            Hop::Waiting(paused) => {
                let start = now + self[frame.sender()].counters.paused - paused;
                self.send_up_at(start, frame, now);
            }
            Hop::ToSwitch => self.route(frame, now),
            Hop::ToPort(to) => match self[to].refusal(now, frame.sender(), frame.is_shared()) {
                Some(cause) => self.drop_at(to, cause, frame),
                None => self.deliver(to, frame),
            },
        }
    }

    pub fn drop_at(&mut self, port: PortId, cause: DropCause, frame: Frame) {
        self[port].counters.drops.add(cause, 1);
        self.recycle(frame);
    }

    #[inline(always)]
    pub fn recycle(&mut self, frame: Frame) {
        self[frame.sender()].pool.recycle(frame);
    }

    /// Notes that whoever is behind the port should come and look.
    #[inline(always)]
    pub fn stir(&mut self, port: PortId) {
        match &mut self.ports[port.0].attachment {
            Attachment::Outside { .. } => self.outside_has_news = true,
            Attachment::Nic { has_news, is_listed } => {
                has_news.store(true, Ordering::Relaxed);
                self.stirred.extend((!mem::replace(is_listed, true)).then_some(port));
            }
        }
    }

    pub fn stirred_count(&self) -> usize {
        self.stirred.len()
    }

    /// The caller must wake these NICs: all but the `older` ones that were stirred first.
    pub fn take_stirred(&mut self, older: usize) -> impl Iterator<Item = PortId> {
        self.stirred.drain(older..).inspect(|port| {
            if let Attachment::Nic { is_listed, .. } = &mut self.ports[port.0].attachment {
                *is_listed = false;
            }
        })
    }

    pub fn outside_has_news(&self) -> bool {
        self.outside_has_news
    }

    pub fn forget_outside_news(&mut self) {
        self.outside_has_news = false;
    }
}
