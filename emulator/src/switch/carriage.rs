//! Frames cross wires, each at its own time, however late the clock is moved on.

use std::mem;

use super::drops::DropCause;
use super::events::Event;
use super::fabric::Fabric;
use super::observers::Arrival;
use super::port::Port;
use super::wire::{Journey, WireId};
use crate::base::ids::{Nanos, PortId};
use crate::base::limits;
use crate::net::Frame;
use crate::wit::telemetry::Hop;

/// How far a sender works ahead of its link. The rest waits in its queue pairs, where congestion
/// control and priorities can still hold it back.
const FIFO_BYTES: u64 = 8 << 10;
/// With less room than this, a sender waits.
pub const LARGE_PACKET_BYTES: u64 = 4 << 10;

impl Fabric {
    #[inline]
    pub fn advance(&mut self, now: Nanos) {
        self.now = self.now.max(now);
        while let Some((at, event)) = self.events.take_due(now) {
            self.happen(event, at);
        }
    }

    fn happen(&mut self, event: Event, now: Nanos) {
        match event {
            Event::Wake(wire) => {
                if self[wire].wake(now) {
                    self.tell_of_pause(wire);
                }
                self.drive(wire, now);
            }
            Event::Land(wire) => self.land(wire, now),
            Event::Pause(wire, pause) => self.obey(wire, pause, now),
            Event::Refresh(wire, priority) => self.refresh(wire, priority, now),
            Event::Train(port) => self.train(port, now),
            Event::Release(port, ticket) => self.release(port, ticket, now),
        }
    }

    /// The bytes that a port's sender may add. If that is too few, it gets news when there is room.
    #[inline]
    pub fn room(&mut self, port: PortId) -> u64 {
        let (slack, Port { up, awaits_room, .. }) = (self.timer_slack, &mut self[port]);
        let Some(link) = up.spec() else { return u64::MAX };
        let room = (FIFO_BYTES + link.bytes_in(slack)).saturating_sub(up.backlog());
        *awaits_room = room < LARGE_PACKET_BYTES;
        room
    }

    pub fn enter(&mut self, wire: WireId, journey: Journey, now: Nanos) {
        let (WireId::Up(port) | WireId::Down(port)) = wire;
        if self[wire].is_full() {
            return self.drop_at(port, DropCause::TransitFull, journey.frame);
        }
        self[wire].push(journey);
        self.drive(wire, now);
    }

    /// Starts what can start on a wire.
    pub fn drive(&mut self, wire: WireId, now: Nanos) {
        while let Some(arrival) = self.start(wire, now) {
            match arrival {
                _ if arrival == now => self.land(wire, now),
                _ => self.events.add(arrival, Event::Land(wire)),
            }
            match wire {
                WireId::Up(port) => self.offer_room(port),
                WireId::Down(port) => self.free_senders(port, now),
            }
        }
        self[wire].plan(now).inspect(|&at| self.events.add(at, Event::Wake(wire)));
    }

    /// Returns when the frame arrives.
    fn start(&mut self, wire: WireId, now: Nanos) -> Option<Nanos> {
        let id = match wire {
            WireId::Up(id) => {
                let Port { up, dcb, .. } = &mut self[id];
                return up.start(now, dcb).map(|(_, nanos)| nanos.end);
            }
            WireId::Down(id) => id,
        };
        let (port, observers, _) = self.observed(id);
        let (is_last, Port { name, down, dcb, .. }) = (port.trunk().is_none(), port);
        let (link, sent_bytes) = (down.spec().copied(), down.sent_bytes());
        let (Journey { frame, .. }, nanos) = down.start(now, dcb)?;
        let Some(link) = link else { return Some(now) };
        if let Some(observer) = observers.arrivals.as_mut().filter(|_| is_last) {
            observer(Arrival { receiver: name, nanos: nanos.clone(), frame });
        }
        if frame.telemetry().is_some_and(|it| !it.is_echo) {
            let bits_per_second = link.bits_per_second;
            down.stamp(|queued_bytes| Hop {
                port: id.0 as u32,
                time: now,
                queued_bytes,
                sent_bytes,
                bits_per_second,
            });
        }
        Some(nanos.end)
    }

    fn offer_room(&mut self, port: PortId) {
        let (slack, Port { up, awaits_room, .. }) = (self.timer_slack, &mut self[port]);
        let runs_low = up.spec().is_some_and(|link| up.backlog() <= link.bytes_in(slack) / 2);
        if runs_low && mem::take(awaits_room) {
            self.stir(port);
        }
    }

    fn land(&mut self, wire: WireId, now: Nanos) {
        let Some(journey) = self[wire].land() else { return };
        let WireId::Down(id) = wire else { return self.route(journey.frame, now) };
        let port = &mut self[id];
        match (port.trunk(), port.refusal(now, &journey.frame)) {
            (_, Some(cause)) => self.drop_at(id, cause, journey.frame),
            (Some(peer), None) => {
                port.counters.frames_out += 1;
                port.counters.bytes_out += journey.frame.len() as u64;
                self[peer].counters.frames_in += 1;
                self.pass_on(peer, journey, now);
            }
            (None, None) => match self.buffer(id, &journey.frame, now) {
                true => self.deliver(id, journey.frame),
                false => self.drop_at(id, DropCause::BufferFull, journey.frame),
            },
        }
    }

    /// Keeps a frame from its link until then, and returns its ticket.
    pub fn delay(&mut self, frame: Frame, until: Nanos) -> Option<u64> {
        let port = frame.sender();
        if self[port].delayed.len() >= limits::FRAMES_IN_TRANSIT {
            self.drop_at(port, DropCause::TransitFull, frame);
            return None;
        }
        self.ticket += 1;
        let ticket = self.ticket;
        self[port].delayed.insert(ticket, frame);
        self.events.add(until, Event::Release(port, ticket));
        Some(ticket)
    }

    /// Lets a delayed frame go on, unless it has already.
    pub fn release(&mut self, port: PortId, ticket: u64, now: Nanos) {
        self[port].held_back.take_if(|held| *held == ticket);
        if let Some(frame) = self[port].delayed.remove(&ticket) {
            self.leave(frame, now);
        }
    }
}
