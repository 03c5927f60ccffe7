//! The moderation periods that run, of queues whose events wait.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Instant;

pub struct Periods<Queue> {
    ends: BTreeMap<Queue, Instant>,
    in_order: BTreeSet<(Instant, Queue)>,
}

impl<Queue> Default for Periods<Queue> {
    fn default() -> Self {
        Self { ends: BTreeMap::new(), in_order: BTreeSet::new() }
    }
}

impl<Queue: Copy + Ord> Periods<Queue> {
    /// One that runs already goes on.
    pub fn start(&mut self, host: &mut dyn Host, queue: Queue, length: Instant) {
        if let Entry::Vacant(slot) = self.ends.entry(queue) {
            self.in_order.insert((*slot.insert(host.now() + length), queue));
        }
    }

    pub fn cancel(&mut self, queue: Queue) {
        if let Some(end) = self.ends.remove(&queue) {
            self.in_order.remove(&(end, queue));
        }
    }

    /// The queues whose periods are over, up to `most`.
    pub fn take_ended(&mut self, now: Instant, most: usize) -> Vec<Queue> {
        let ended = self.in_order.iter().take_while(|&&(end, _)| end <= now).take(most);
        let ended = Vec::from_iter(ended.map(|&(_, queue)| queue));
        ended.iter().for_each(|&queue| self.cancel(queue));
        ended
    }

    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.in_order.first().map(|&(end, _)| end)
    }
}
