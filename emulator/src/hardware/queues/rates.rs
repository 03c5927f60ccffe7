//! Limits and shares for groups of senders.
//!
//! A lane in a group has a gate, which opens for one turn. In each round, each tree opens that of
//! the lane whose groups are within their limits and furthest behind their shares.

use std::iter;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::agenda::Agenda;
use super::burst::Lane;
use super::queue_pair::{Gate, QueuePair, QueuePairs, Task};
use super::scheduler::next_turn;
use crate::base::ids::{Nanos, Qpn, earlier};
use crate::base::limits;
use crate::wit::rates::RateGroup;

/// A turn has the full packets that the lowest limit allows in a millisecond.
const BITS_PER_SECOND_PER_PACKET: u64 = 4096 * 8 * 1000;
/// What a byte costs a group whose share is 1.
const COST_OF_A_BYTE: u64 = 1 << 16;
/// A tree looks again by then, in case the queue pair whose turn it awaits is destroyed.
const PATIENCE: Nanos = 10_000_000;

#[derive(Default)]
pub struct Rates {
    groups: FxHashMap<u32, Group>,
    waiting: Vec<(Qpn, Lane)>,
    /// By each tree's root, the queue pair that has yet to take its turn.
    opened: FxHashMap<u32, Qpn>,
    deadline: Option<Nanos>,
}

struct Group {
    settings: RateGroup,
    not_before: Nanos,
    /// The cost of all that it has sent, and that at which its latest child to send began: this is
    /// start-time fair queueing.
    cost: u128,
    children_cost: u128,
}

impl Rates {
    pub fn put(&mut self, id: u32, settings: RateGroup) -> bool {
        let fits = self.groups.len() < limits::RATE_GROUPS || self.groups.contains_key(&id);
        if fits {
            let new = Group { settings, not_before: 0, cost: 0, children_cost: 0 };
            let group = self.groups.entry(id).or_insert(new);
            (group.settings, group.not_before) = (settings, 0);
            self.look_again();
        }
        fits
    }

    pub fn remove(&mut self, id: u32) {
        self.groups.remove(&id);
        self.look_again();
    }

    fn look_again(&mut self) {
        self.deadline = (!self.waiting.is_empty()).then_some(0);
    }

    #[inline]
    pub fn deadline(&self) -> Option<Nanos> {
        self.deadline
    }

    /// From a lane's own group to the root.
    fn ancestry(&self, first: Option<u32>) -> impl Iterator<Item = (u32, &Group)> {
        let find = |id: Option<u32>| Some((id?, self.groups.get(&id?)?));
        iter::successors(find(first), move |(_, it)| find(it.settings.parent))
            .take(limits::RATE_DEPTH)
    }

    /// For a lane that has a gate. One that has sent nothing waits for something else.
    #[cold]
    pub fn end_turn(&mut self, qp: &mut QueuePair, lane: Lane, bytes: u64, now: Nanos) {
        if bytes > 0 {
            self.charge(qp.rate_group(lane), bytes, now);
        }
        let has_work = qp.has_work_in(lane);
        let gate = &mut qp.gates[lane as usize];
        if bytes > 0 && matches!(gate, Gate::Open(_)) {
            *gate = Gate::Closed;
        }
        if *gate == Gate::Closed && has_work {
            *gate = Gate::Waiting;
            self.waiting.push((qp.number, lane));
        }
        self.look_again();
    }

    fn charge(&mut self, first: Option<u32>, bytes: u64, now: Nanos) {
        let ids: SmallVec<[_; limits::RATE_DEPTH]> = self.ancestry(first).map(|it| it.0).collect();
        for (id, parent) in ids.iter().zip(ids.iter().skip(1).map(Some).chain([None])) {
            let floor = parent.map_or(0, |parent| self.groups[parent].children_cost);
            let group = self.groups.get_mut(id).expect("it was just found");
            let RateGroup { share, bits_per_second, .. } = group.settings;
            let start = group.cost.max(floor);
            group.cost = start + u128::from(bytes * COST_OF_A_BYTE / u64::from(share.max(1)));
            if let Some(rate) = bits_per_second {
                group.not_before = next_turn(group.not_before, bytes, rate, now);
            }
            if let Some(parent) = parent.and_then(|parent| self.groups.get_mut(parent)) {
                parent.children_cost = start;
            }
        }
    }

    #[inline]
    pub fn open_gates(&mut self, now: Nanos, qps: &mut QueuePairs, agenda: &mut Agenda) {
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            self.choose(now, qps, agenda);
        }
    }

    #[cold]
    fn choose(&mut self, now: Nanos, qps: &mut QueuePairs, agenda: &mut Agenda) {
        let is_waiting = |qps: &QueuePairs, &(number, lane): &(Qpn, Lane)| {
            qps.get(&number).is_some_and(|qp| qp.gates[lane as usize] == Gate::Waiting)
        };
        self.waiting.retain(|it| is_waiting(qps, it));
        self.opened.retain(|_, number| qps.get(number).is_some_and(|qp| qp.awaits_turn()));
        let (mut best, mut deadline) = (FxHashMap::default(), None);
        for (position, &(number, lane)) in self.waiting.iter().enumerate() {
            let groups = SmallVec::<[_; limits::RATE_DEPTH]>::from_iter(
                self.ancestry(qps[&number].rate_group(lane)),
            );
            let root = groups.last().map(|&(id, _)| id);
            let ready_at = match root.is_some_and(|root| self.opened.contains_key(&root)) {
                true => now + PATIENCE,
                false => groups.iter().map(|(_, it)| it.not_before).max().unwrap_or(0),
            };
            if ready_at > now {
                deadline = earlier(deadline, Some(ready_at));
                continue;
            }
            let costs = Vec::from_iter(groups.iter().rev().map(|(_, it)| it.cost));
            let rate = groups.iter().filter_map(|(_, it)| it.settings.bits_per_second).min();
            let packets = rate.map_or(u64::MAX, |rate| rate / BITS_PER_SECOND_PER_PACKET);
            let bid = (costs, position, packets.clamp(1, u8::MAX.into()) as u8);
            let leader = best.entry(root).or_insert_with(|| bid.clone());
            *leader = bid.min(leader.clone());
        }
        for (root, (_, position, packets)) in best {
            let (number, lane) = self.waiting[position];
            let qp = qps.get_mut(&number).expect("it is waiting");
            qp.gates[lane as usize] = Gate::Open(packets);
            agenda.add(Task::Send, qp);
            self.opened.extend(root.map(|root| (root, number)));
            deadline = earlier(deadline, Some(now + PATIENCE));
        }
        self.waiting.retain(|it| is_waiting(qps, it));
        self.deadline = deadline.filter(|_| !self.waiting.is_empty());
    }
}
