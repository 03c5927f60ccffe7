//! The lists of tags that receive queues have, and the tagged messages that are arriving.

use rustc_hash::FxHashMap;

use crate::base::ids::{Qpn, QueueId};
use crate::base::limits;
use crate::wit::device::Segment;
use crate::wit::tags::{TagDone, TagEntry};

#[derive(Default)]
pub struct Tags {
    lists: FxHashMap<QueueId, List>,
    entries: usize,
    pub incoming: FxHashMap<Qpn, Incoming>,
}

#[derive(Default)]
struct List {
    entries: Vec<TagEntry>,
    /// How many of the oldest may match.
    active: usize,
    unexpected: u16,
    seen: u16,
}

pub enum Incoming {
    Unexpected(QueueId),
    Matched(Match),
}

#[derive(Clone, Copy)]
pub struct Match {
    pub buffer: Segment,
    pub done: TagDone,
    /// The bytes at the message's start that do not go to the buffer. With none, no bytes do: they
    /// ask for a rendezvous.
    pub skipped: Option<u32>,
}

impl Tags {
    #[inline(always)]
    pub fn has_list(&self, queue: Option<QueueId>) -> bool {
        !self.lists.is_empty() && queue.is_some_and(|queue| self.lists.contains_key(&queue))
    }

    pub fn enable(&mut self, queue: QueueId) {
        self.lists.entry(queue).or_default();
    }

    pub fn disable(&mut self, queue: QueueId) {
        self.entries -= self.lists.remove(&queue).map_or(0, |list| list.entries.len());
    }

    pub fn add(&mut self, queue: QueueId, entry: TagEntry) -> bool {
        let list =
            self.lists.get_mut(&queue).filter(|it| it.entries.len() < limits::TAGS_PER_QUEUE);
        let Some(list) = list.filter(|_| self.entries < limits::TAGS) else { return false };
        list.entries.push(entry);
        list.catch_up();
        self.entries += 1;
        true
    }

    pub fn remove(&mut self, queue: QueueId, handle: u16) -> bool {
        self.take(queue, |_, entry| entry.handle == handle).is_some()
    }

    pub fn take_match(&mut self, queue: QueueId, tag: u64) -> Option<TagEntry> {
        self.take(queue, |is_active, entry| is_active && (tag ^ entry.tag) & entry.mask == 0)
    }

    fn take(&mut self, queue: QueueId, fits: impl Fn(bool, &TagEntry) -> bool) -> Option<TagEntry> {
        let list = self.lists.get_mut(&queue)?;
        let (position, _) =
            list.entries.iter().enumerate().find(|&(at, it)| fits(at < list.active, it))?;
        list.active -= usize::from(position < list.active);
        self.entries -= 1;
        Some(list.entries.remove(position))
    }

    /// With -1, a message that was counted will never reach the driver.
    pub fn count_unexpected(&mut self, queue: QueueId, change: i16) {
        if let Some(list) = self.lists.get_mut(&queue) {
            list.unexpected = list.unexpected.wrapping_add_signed(change);
            list.catch_up();
        }
    }

    pub fn sync(&mut self, queue: QueueId, seen: Option<u16>) -> u16 {
        let Some(list) = self.lists.get_mut(&queue) else { return 0 };
        list.seen = seen.unwrap_or(list.seen);
        list.catch_up();
        list.unexpected
    }
}

impl List {
    fn catch_up(&mut self) {
        if self.seen == self.unexpected {
            self.active = self.entries.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUEUE: QueueId = QueueId(1);

    #[test]
    fn the_oldest_fit_wins_and_a_late_entry_waits_for_the_driver_to_catch_up() {
        let mut tags = Tags::default();
        let entry =
            |handle, tag, mask| TagEntry { handle, tag, mask, key: 0, address: 0, length: 0 };
        tags.enable(QUEUE);
        tags.add(QUEUE, entry(0, 0x10, 0xf0));
        tags.add(QUEUE, entry(1, 0x12, 0xff));
        tags.count_unexpected(QUEUE, 1);
        tags.add(QUEUE, entry(2, 0x12, 0xff));
        let take = |tags: &mut Tags| tags.take_match(QUEUE, 0x512).map(|it| it.handle);
        assert_eq!([(); 3].map(|()| take(&mut tags)), [Some(0), Some(1), None]);
        assert_eq!(tags.sync(QUEUE, Some(1)), 1);
        assert_eq!((take(&mut tags), tags.remove(QUEUE, 2)), (Some(2), false));
    }
}
