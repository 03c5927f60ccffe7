//! One direction of a cable: a queue for each priority, and the frames that have left them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::link::{LinkSpec, on_the_wire, time_at};
use crate::base::ids::{Nanos, PortId, earlier};
use crate::base::limits;
use crate::net::{Arbiter, Dcb, Frame, PRIORITIES, Pause, PauseCounts, Priority, PrioritySet};
use crate::wit::telemetry::Hop;

/// A port has a wire that leads up to its switch, and one that leads down from it.
#[derive(Clone, Copy, PartialEq)]
pub enum WireId {
    Up(PortId),
    Down(PortId),
}

/// A frame, and what the switches know of it.
pub struct Journey {
    pub frame: Frame,
    pub priority: Priority,
    /// Its sender would rather be paused than have it dropped.
    pub is_lossless: bool,
    /// Once its first switch has chosen.
    pub to: PortId,
    /// Chooses among equal ways.
    pub flow: u64,
    pub trail: Trail,
}

/// What keeps an InfiniBand packet from circling, whatever the tables say.
#[derive(Clone, Default)]
pub struct Trail {
    pub relays: u8,
    /// The switches that any copy of a multicast packet has passed.
    passed: Option<Arc<Mutex<FxHashSet<usize>>>>,
}

impl Trail {
    pub fn is_first_copy_at(&mut self, switch: usize) -> bool {
        self.passed.get_or_insert_default().lock().insert(switch)
    }
}

#[derive(Default)]
pub struct Wire {
    /// With none, frames take no time.
    spec: Option<LinkSpec>,
    queues: [VecDeque<Journey>; PRIORITIES],
    queued_bytes: [u64; PRIORITIES],
    waiting: PrioritySet,
    arbiter: Arbiter,
    /// In the order of their arrival.
    flying: VecDeque<Journey>,
    frames: usize,
    sent_bytes: u64,
    busy_until: Nanos,
    /// When it has asked to be looked at again.
    planned: Option<Nanos>,
    paused: PrioritySet,
    paused_until: [Nanos; PRIORITIES],
    /// These count all of a pause that has begun.
    pauses: PauseCounts,
    stops: u64,
    stopped_nanos: Nanos,
}

impl Wire {
    pub fn new(spec: Option<LinkSpec>) -> Self {
        Self { spec, ..Self::default() }
    }

    pub fn spec(&self) -> Option<&LinkSpec> {
        self.spec.as_ref()
    }

    pub fn is_full(&self) -> bool {
        self.frames >= limits::FRAMES_IN_TRANSIT
    }

    pub fn queued_bytes(&self, priorities: PrioritySet) -> u64 {
        priorities.iter().map(|priority| self.queued_bytes[priority.index()]).sum()
    }

    /// The bytes that wait for nothing but their turn.
    #[inline]
    pub fn backlog(&self) -> u64 {
        self.queued_bytes(self.waiting.without(self.paused))
    }

    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes
    }

    pub fn push(&mut self, journey: Journey) {
        let priority = journey.priority;
        self.queued_bytes[priority.index()] += journey.frame.len() as u64;
        self.waiting.set(priority, true);
        self.frames += 1;
        self.queues[priority.index()].push_back(journey);
    }

    /// If a frame can leave now, gives it with the times at which its first and last bit arrive.
    pub fn start(&mut self, now: Nanos, dcb: &Dcb) -> Option<(&mut Journey, Range<Nanos>)> {
        (self.busy_until <= now).then_some(())?;
        let priority = self.arbiter.choose(dcb, self.waiting.without(self.paused))?;
        let queue = &mut self.queues[priority.index()];
        let journey = queue.pop_front()?;
        self.waiting.set(priority, !queue.is_empty());
        let bytes = journey.frame.len();
        self.queued_bytes[priority.index()] -= bytes as u64;
        self.sent_bytes += on_the_wire(bytes as u64);
        self.arbiter.charge(dcb, priority, on_the_wire(bytes as u64));
        let arrival = self.spec.map_or(now..now, |spec| spec.arrival(now, bytes));
        self.busy_until = now + (arrival.end - arrival.start);
        self.flying.push_back(journey);
        Some((self.flying.back_mut()?, arrival))
    }

    /// Adds a record to the frame that has just started. `hop` gets what its queue still holds.
    pub fn stamp(&mut self, hop: impl FnOnce(u64) -> Hop) {
        if let Some(Journey { frame, priority, .. }) = self.flying.back_mut() {
            frame.add_hop(hop(self.queued_bytes[priority.index()]));
        }
    }

    pub fn land(&mut self) -> Option<Journey> {
        self.flying.pop_front().inspect(|_| self.frames -= 1)
    }

    /// When it must be looked at again, unless it will be by then.
    pub fn plan(&mut self, now: Nanos) -> Option<Nanos> {
        let has_turn = !self.waiting.without(self.paused).is_empty();
        let resumes = self.paused.iter().map(|it| self.paused_until[it.index()]).min();
        let next = earlier(has_turn.then_some(self.busy_until), resumes)?.max(now);
        self.planned.is_none_or(|planned| next < planned).then(|| *self.planned.insert(next))
    }

    /// It is being looked at, as planned. Returns whether a pause has run out.
    pub fn wake(&mut self, now: Nanos) -> bool {
        self.planned.take_if(|planned| *planned <= now);
        let before = self.paused;
        self.paused = before.iter().filter(|it| self.paused_until[it.index()] > now).collect();
        self.paused != before
    }

    /// When a control frame has arrived, which waits only for the frame that is leaving.
    pub fn arrival_of_control(&self, now: Nanos, bytes: usize) -> Nanos {
        self.spec.map_or(now, |spec| spec.arrival(now.max(self.busy_until), bytes).end)
    }

    pub fn pause_time(&self, quanta: u16) -> Nanos {
        let rate = self.spec.map_or(LinkSpec::NOMINAL_BITS_PER_SECOND, |it| it.bits_per_second);
        time_at(rate, u64::from(quanta) * Pause::QUANTUM_BYTES)
    }

    pub fn obey(&mut self, now: Nanos, pause: Pause) {
        let before = self.rest_of_stop(now);
        self.pauses.frames += 1;
        for priority in pause.priorities().iter() {
            let (time, at) = (self.pause_time(pause.quanta(priority)), priority.index());
            let rest = self.paused_until[at].saturating_sub(now);
            let counts = &mut self.pauses.by_priority[at];
            counts.frames += 1;
            counts.stops += u64::from(rest == 0 && time > 0);
            counts.nanos = (counts.nanos + time).saturating_sub(rest);
            self.paused_until[at] = now + time;
            self.paused.set(priority, time > 0);
        }
        self.stops += u64::from(before == 0 && self.rest_of_stop(now) > 0);
        self.stopped_nanos = (self.stopped_nanos + self.rest_of_stop(now)).saturating_sub(before);
    }

    #[inline]
    pub fn paused(&self) -> PrioritySet {
        self.paused
    }

    pub fn pauses(&self, now: Nanos) -> PauseCounts {
        let mut counts = self.pauses;
        for (priority, until) in counts.by_priority.iter_mut().zip(self.paused_until) {
            priority.nanos = priority.nanos.saturating_sub(until.saturating_sub(now));
        }
        counts
    }

    /// How often and for how long any priority has been paused.
    pub fn stops(&self, now: Nanos) -> (u64, Nanos) {
        (self.stops, self.stopped_nanos.saturating_sub(self.rest_of_stop(now)))
    }

    fn rest_of_stop(&self, now: Nanos) -> Nanos {
        self.paused_until.iter().fold(0, |most, until| most.max(until.saturating_sub(now)))
    }
}
