//! Shares a NIC's link among its priorities, as its driver has asked.

use std::sync::Arc;

use crate::base::ids::Nanos;
use crate::net::{Arbiter, Dcb, PRIORITIES, Priority, PrioritySet};

/// How much lateness a class with a rate may make up for, since real timers are coarse.
const CATCH_UP: Nanos = 10_000_000;
const BIT_NANOS_PER_BYTE_SECOND: u64 = 8 * 1_000_000_000;

#[derive(Default)]
pub struct Scheduler {
    dcb: Arc<Dcb>,
    arbiter: Arbiter,
    /// For each class, when its rate lets it send again.
    not_before: [Nanos; PRIORITIES],
}

impl Scheduler {
    pub fn new(dcb: Arc<Dcb>) -> Self {
        Self { dcb, ..Self::default() }
    }

    #[inline(always)]
    pub fn dcb(&self) -> &Arc<Dcb> {
        &self.dcb
    }

    /// When the first of these may send.
    #[inline]
    pub fn ready_at(&self, waiting: PrioritySet) -> Option<Nanos> {
        waiting.iter().map(|priority| self.not_before[self.dcb.class(priority).0]).min()
    }

    #[inline]
    pub fn choose(&self, waiting: PrioritySet, now: Nanos) -> Option<Priority> {
        let ready = waiting.iter().filter(|&it| self.not_before[self.dcb.class(it).0] <= now);
        self.arbiter.choose(&self.dcb, ready.collect())
    }

    #[inline]
    pub fn charge(&mut self, priority: Priority, bytes: u64, now: Nanos) {
        self.arbiter.charge(&self.dcb, priority, bytes);
        let (position, class) = self.dcb.class(priority);
        if let Some(rate) = class.bits_per_second {
            self.not_before[position] = next_turn(self.not_before[position], bytes, rate, now);
        }
    }
}

/// When a sender with a rate may go on, after it has used the turn that was due at `not_before`.
#[inline]
pub fn next_turn(not_before: Nanos, bytes: u64, bits_per_second: u64, now: Nanos) -> Nanos {
    let start = not_before.max(now.saturating_sub(CATCH_UP));
    start.saturating_add(bytes * BIT_NANOS_PER_BYTE_SECOND / bits_per_second.max(1))
}
