//! A key's pieces of one size. Linux covers a five-level address space with 2^26 of them, nearly
//! all alike, so they are kept as runs.

use std::collections::BTreeMap;

use super::quota::Quota;
use crate::base::ids::Key;
use crate::wit::keys::SlotRun;

/// With its share of the tree.
const RUN_BYTES: usize = 64;

/// By their first slots.
#[derive(Default)]
pub struct Slots(BTreeMap<u64, SlotRun>);

impl SlotRun {
    fn address_of(&self, nth: u64) -> u64 {
        self.address.wrapping_add(nth.wrapping_mul(self.step))
    }
}

impl Slots {
    pub fn put(&mut self, mut first: u64, runs: &[SlotRun], quota: &mut Quota) -> bool {
        for run in runs.iter().filter(|run| run.count > 0) {
            // At worst it splits one in two.
            if !quota.take(2 * RUN_BYTES) {
                return false;
            }
            let (reserved, end) = (self.bytes() + 2 * RUN_BYTES, first + u64::from(run.count));
            self.split_at(first);
            self.split_at(end);
            self.0.extract_if(first..end, |_, _| true).for_each(drop);
            self.0.insert(first, *run);
            self.join_at(first);
            self.join_at(end);
            quota.give_back(reserved - self.bytes());
            first = end;
        }
        true
    }

    fn split_at(&mut self, slot: u64) {
        let Some((&first, head)) = self.0.range_mut(..slot).next_back() else { return };
        let kept = slot - first;
        if kept < head.count.into() {
            let count = head.count - kept as u32;
            let tail = SlotRun { count, address: head.address_of(kept), ..*head };
            head.count = kept as u32;
            self.0.insert(slot, tail);
        }
    }

    fn join_at(&mut self, slot: u64) {
        let mut runs = self.0.range_mut(..=slot).rev();
        if let (Some((&second, tail)), Some((&first, head))) = (runs.next(), runs.next())
            && second == first + u64::from(head.count)
            && (head.key, head.step) == (tail.key, tail.step)
            && head.address_of(second - first) == tail.address
            && let Some(count) = head.count.checked_add(tail.count)
        {
            head.count = count;
            self.0.remove(&second);
        }
    }

    /// The key and address at an offset, and how many bytes follow there.
    pub fn find(&self, offset: u64, shift: u8) -> Option<(Key, u64, u64)> {
        let (size, slot) = (1u64 << shift, offset >> shift);
        let (first, run) = self.0.range(..=slot).next_back()?;
        let later = u64::from(run.count).checked_sub(slot - first + 1)?;
        let adjoining = if run.step == size { later.saturating_mul(size) } else { 0 };
        let address = run.address_of(slot - first).checked_add(offset % size)?;
        Some((Key(run.key), address, adjoining.saturating_add(size - offset % size)))
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.0.values().map(|run| Key(run.key))
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * RUN_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_plain_list_does_and_like_slots_become_one_run() {
        let (mut slots, mut quota) = (Slots::default(), Quota::default());
        let (mut plain, mut random) = ([None; 64], fastrand::Rng::with_seed(1));
        for _ in 0..500 {
            let (first, count, key) = (random.u64(..48), random.u32(..16), random.u32(..2));
            let step = random.u64(..3) * 8;
            let run = SlotRun { count, key, address: first * step, step };
            assert!(slots.put(first, &[run], &mut quota));
            (first..)
                .take(count as usize)
                .for_each(|at| plain[at as usize] = Some((key, at * step)));
            for (slot, expected) in (0..).zip(plain) {
                let found = slots.find(slot * 16 + 3, 4);
                assert_eq!(found.map(|(key, address, _)| (key.0, address - 3)), expected);
            }
        }
        for first in (0..1 << 26).step_by(1 << 16) {
            let run = SlotRun { count: 1 << 16, key: 9, address: first << 30, step: 1 << 30 };
            assert!(slots.put(first, &[run], &mut quota));
        }
        assert_eq!(quota.used(), RUN_BYTES);
    }
}
