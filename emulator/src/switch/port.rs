//! One port of the switch: its queue, its link and its counters.

use std::collections::VecDeque;

use super::drops::DropCounters;
use super::link::{LinkSpec, ShapedLink};
use super::transit::Ticket;
use crate::ids::Nanos;
use crate::net::{Frame, Recipe};
use crate::record::Record;

/// Twice the window of the built-in transport, since an outside peer cannot hold a sender back.
const QUEUE_FRAMES: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Attachment {
    Nic,
    Outside,
}

pub struct Port {
    pub name: String,
    pub attachment: Attachment,
    /// The frames that have arrived, until the NIC or the caller takes them.
    pub queue: VecDeque<Frame>,
    pub shape: Option<ShapedLink>,
    /// The link is down before this time.
    pub down_until: Nanos,
    pub paused_until: Nanos,
    /// Frames on their way to the switch, and from it.
    pub in_transit: [usize; 2],
    /// A frame that waits to be overtaken.
    pub held_back: Option<Ticket>,
    /// For faults that change a packet and must mend its ICRC.
    pub icrc: Option<Recipe>,
    pub counters: PortCounters,
}

#[derive(Default)]
pub struct PortCounters {
    pub frames_in: u64,
    pub frames_out: u64,
    pub bytes_out: u64,
    pub drops: DropCounters,
    pub marked: u64,
    pub pauses: u64,
    /// With all of a pause that has begun.
    pub paused: Nanos,
}

impl Port {
    pub fn new(name: &str, attachment: Attachment, link: Option<LinkSpec>) -> Self {
        Self {
            name: name.into(),
            attachment,
            queue: VecDeque::new(),
            shape: link.map(ShapedLink::new),
            down_until: 0,
            paused_until: 0,
            in_transit: [0; 2],
            held_back: None,
            icrc: None,
            counters: PortCounters::default(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.queue.len() >= QUEUE_FRAMES
    }

    #[inline]
    pub fn deliver(&mut self, frame: Frame) {
        self.counters.frames_out += 1;
        self.counters.bytes_out += frame.len() as u64;
        self.queue.push_back(frame);
    }

    pub fn pause(&mut self, now: Nanos, until: Nanos) {
        self.counters.pauses += u64::from(self.paused_until <= now);
        let longer = until.saturating_sub(self.paused_until.max(now));
        self.counters.paused += longer;
        self.shape.iter_mut().for_each(|link| link.hold_up(now, longer));
        self.paused_until = self.paused_until.max(until);
    }

    pub fn describe(&self, now: Nanos) -> Record {
        let counters = &self.counters;
        let record = Record::of("name", self.name.as_str())
            .with("link", if self.down_until > now { "down" } else { "up" })
            .with("frames_in", counters.frames_in)
            .with("frames_out", counters.frames_out)
            .with("bytes_out", counters.bytes_out)
            .with("queued_bytes", self.shape.as_ref().map_or(0, |link| link.queued_bytes(now)))
            .with("dropped", counters.drops.lost())
            .with("marked", counters.marked)
            .with("pauses", counters.pauses)
            .with("paused_ns", counters.paused - self.paused_until.saturating_sub(now));
        counters.drops.append_to(record)
    }
}
