//! One port of the switch: its queue, its link and its counters.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::drops::{DropCause, DropCounters};
use super::inbox::Inbox;
use super::pace::Pace;
use super::transit::Ticket;
use crate::base::ids::{Nanos, PortId};
use crate::base::limits;
use crate::base::record::Record;
use crate::net::{FramePool, Recipe};

/// For frames whose sender is not held back. It is twice the window of the built-in transport.
const QUEUE_FRAMES: usize = 2048;
/// More than a sender that heeds its credit can have waiting: only faults that add frames get here.
const FRAMES_FROM_ONE_SENDER: usize = 2 * (limits::OFFLOAD_FRAMES + limits::FRAMES_IN_TRANSIT);

pub(super) enum Attachment {
    Nic {
        /// Set when the NIC should come and look.
        has_news: Arc<AtomicBool>,
        /// It is among those that have yet to be woken.
        is_listed: bool,
    },
    Outside {
        /// Its peer takes no more, so senders do not wait for it.
        is_stalled: bool,
    },
}

pub(super) struct Port {
    pub name: String,
    pub attachment: Attachment,
    pub inbox: Inbox,
    pub pace: Pace,
    pub pool: FramePool,
    /// The destinations at which it has no credit.
    pub debts: usize,
    pub has_new_credit: bool,
    /// A frame that waits to be overtaken.
    pub held_back: Option<Ticket>,
    /// For faults that change a packet and must mend its ICRC.
    pub icrc: Option<Recipe>,
    pub counters: PortCounters,
}

#[derive(Default)]
pub(super) struct PortCounters {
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
    pub fn new(id: PortId, name: &str, attachment: Attachment, pace: Pace) -> Self {
        Self {
            name: name.into(),
            attachment,
            inbox: Inbox::default(),
            pace,
            pool: FramePool::of(id),
            debts: 0,
            has_new_credit: false,
            held_back: None,
            icrc: None,
            counters: PortCounters::default(),
        }
    }

    pub fn gives_credit_to(&self, sender: PortId) -> bool {
        matches!(self.attachment, Attachment::Outside { is_stalled: true })
            || self.inbox.count_from(sender) < limits::CREDIT_FRAMES
    }

    #[inline(always)]
    pub fn refusal(&self, now: Nanos, sender: PortId, is_flooded: bool) -> Option<DropCause> {
        let is_full = match self.attachment {
            Attachment::Nic { .. } if is_flooded => self.inbox.flooded() >= QUEUE_FRAMES,
            Attachment::Outside { is_stalled } if is_stalled || is_flooded => {
                self.inbox.len() >= QUEUE_FRAMES
            }
            _ => self.inbox.count_from(sender) >= FRAMES_FROM_ONE_SENDER,
        };
        let is_down = self.pace.down_until > now;
        is_down.then_some(DropCause::LinkDown).or(is_full.then_some(DropCause::QueueFull))
    }

    /// Returns whether a pause begins.
    pub fn pause(&mut self, now: Nanos, until: Nanos) -> bool {
        let begins = self.pace.paused_until <= now;
        self.counters.pauses += u64::from(begins);
        self.counters.paused += self.pace.pause(now, until);
        begins
    }

    pub fn describe(&self, now: Nanos) -> Record {
        let Self { counters, pace, .. } = self;
        let record = Record::of("name", self.name.as_str())
            .with("link", if pace.down_until > now { "down" } else { "up" })
            .with("frames_in", counters.frames_in)
            .with("frames_out", counters.frames_out)
            .with("bytes_out", counters.bytes_out)
            .with("queued_bytes", pace.shape.map_or(0, |link| link.queued_bytes(now)))
            .with("dropped", counters.drops.lost())
            .with("marked", counters.marked)
            .with("pauses", counters.pauses)
            .with("paused_ns", counters.paused - pace.paused_until.saturating_sub(now));
        counters.drops.append_to(record)
    }
}
