//! Receive queues. Their entries are fetched from the device only when packets need them.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Hardware;
use super::dma::take_segments;
use super::send_queue::Segments;
use crate::ids::{Nanos, Qpn, QueueId};
use crate::limits;
use crate::plugin::wit::Status;
use crate::plugin::wit::device::{Completion, Demand, ReceiveFailed, Receives};
use crate::plugin::wit::receive_queues::{self, QueueState};
use crate::plugin::{Blame, Device, PluginError, PluginKind};

/// Posting a receive rings no doorbell, yet drivers wait for the flush of one that they post to a
/// failed queue (`ib_drain_rq`). So failed queues are polled, ever more slowly.
const FIRST_POLL: Nanos = 100_000;
const SLOWEST_POLL: Nanos = 50_000_000;
const QUEUES_PER_POLL: usize = 64;
const ENTRIES_PER_POLL: u32 = 256;

pub struct Entry {
    pub tag: u32,
    pub segments: Segments,
    pub capacity: u64,
}

pub struct ReceiveQueue {
    pub settings: receive_queues::ReceiveQueue,
    owner: Option<Qpn>,
    entries: VecDeque<Entry>,
    /// How many entries this round's packets may take, and then how many its fetch may bring.
    wanted: u32,
    longest_frame: u16,
}

#[derive(Default)]
pub struct ReceiveQueues {
    queues: FxHashMap<QueueId, ReceiveQueue>,
    demands: Vec<Demand>,
    failed: FxHashSet<QueueId>,
    /// The failed queues that the current sweep has yet to poll.
    sweep: Vec<QueueId>,
    next_sweep: Nanos,
    sweep_interval: Nanos,
}

impl ReceiveQueues {
    pub fn get(&self, id: QueueId) -> Option<&ReceiveQueue> {
        self.queues.get(&id)
    }

    pub fn deadline(&self) -> Option<Nanos> {
        match (self.failed.is_empty(), self.sweep.is_empty()) {
            (true, _) => None,
            (false, true) => Some(self.next_sweep),
            (false, false) => Some(0),
        }
    }

    pub fn want_entry(&mut self, id: QueueId) {
        self.want(id, QueueState::Ready, 1);
    }

    pub fn want_entry_for_frame(&mut self, id: QueueId, length: usize) {
        self.want_entry(id);
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.longest_frame = queue.longest_frame.max(length as u16);
        }
    }

    pub fn next_entry(&self, id: QueueId) -> Option<&Entry> {
        self.queues.get(&id)?.entries.front()
    }

    pub fn take_entry(&mut self, id: QueueId) -> Option<Entry> {
        self.queues.get_mut(&id)?.entries.pop_front()
    }

    fn want(&mut self, id: QueueId, state: QueueState, count: u32) {
        if let Some(queue) = self.queues.get_mut(&id).filter(|it| it.settings.state == state) {
            if queue.wanted == 0 {
                self.demands.push(Demand { queue: id.0, count: 0, longest_frame: 0 });
            }
            queue.wanted += count;
        }
    }

    fn poll_failed(&mut self, now: Nanos) {
        if self.sweep.is_empty() && !self.failed.is_empty() && self.next_sweep <= now {
            self.sweep.extend(&self.failed);
            self.sweep_interval = (self.sweep_interval * 2).clamp(FIRST_POLL, SLOWEST_POLL);
            self.next_sweep = now + self.sweep_interval;
        }
        for _ in 0..QUEUES_PER_POLL {
            let Some(id) = self.sweep.pop() else { break };
            self.want(id, QueueState::Error, ENTRIES_PER_POLL);
        }
    }

    /// Asks only for what the entries at hand do not cover.
    fn take_demands(&mut self) -> Vec<Demand> {
        self.demands.retain_mut(|demand| {
            let Some(queue) = self.queues.get_mut(&QueueId(demand.queue)) else { return false };
            queue.wanted = queue.wanted.saturating_sub(queue.entries.len() as u32);
            demand.count = queue.wanted;
            demand.longest_frame = std::mem::take(&mut queue.longest_frame);
            demand.count > 0
        });
        std::mem::take(&mut self.demands)
    }

    fn store(&mut self, batch: &Receives) -> Result<()> {
        let mut segments = &batch.segments[..];
        for receive in &batch.receives {
            let id = receive.queue;
            let queue = self.queues.get_mut(&QueueId(id)).context("it named no receive queue")?;
            ensure!(queue.wanted > 0, "it gave receive queue {id:#x} too many entries");
            queue.wanted -= 1;
            let segments = take_segments(&mut segments, receive.segments)?;
            let capacity = segments.iter().map(|segment| u64::from(segment.length)).sum();
            queue.entries.push_back(Entry { tag: receive.tag, segments, capacity });
        }
        Ok(())
    }
}

pub fn fetch_entries(hardware: &mut Box<Hardware>, device: &mut Device) -> Result<(), PluginError> {
    hardware.receive_queues.poll_failed(hardware.now);
    if hardware.receive_queues.demands.is_empty() {
        return Ok(());
    }
    let mut demands = hardware.receive_queues.take_demands();
    if !demands.is_empty() {
        let batch = device.fetch_receives(hardware, &demands)?;
        hardware.receive_queues.store(&batch).blame(PluginKind::Device)?;
    }
    for id in demands.drain(..).map(|demand| QueueId(demand.queue)) {
        let Some(queue) = hardware.receive_queues.queues.get_mut(&id) else { continue };
        let has_more = std::mem::take(&mut queue.wanted) == 0;
        if queue.settings.state == QueueState::Error {
            hardware.flush_entries(id);
            hardware.receive_queues.sweep.extend(has_more.then_some(id));
        }
    }
    hardware.receive_queues.demands = demands;
    Ok(())
}

impl Hardware {
    pub fn put_receive_queue(
        &mut self,
        id: QueueId,
        settings: receive_queues::ReceiveQueue,
    ) -> bool {
        let queues = &mut self.receive_queues.queues;
        if queues.len() == limits::RECEIVE_QUEUES && !queues.contains_key(&id) {
            return false;
        }
        let stopped = receive_queues::ReceiveQueue { state: QueueState::Stopped, ..settings };
        let queue = queues.entry(id).or_insert_with(|| ReceiveQueue {
            settings: stopped,
            owner: None,
            entries: VecDeque::new(),
            wanted: 0,
            longest_frame: 0,
        });
        queue.settings = receive_queues::ReceiveQueue { state: queue.settings.state, ..settings };
        if queue.owner.is_none() {
            self.set_receive_queue_state(id, settings.state, None);
        }
        true
    }

    pub fn remove_receive_queue(&mut self, id: QueueId) {
        self.set_receive_queue_state(id, QueueState::Stopped, None);
        self.receive_queues.queues.remove(&id);
    }

    pub fn set_receive_queue_state(&mut self, id: QueueId, state: QueueState, owner: Option<Qpn>) {
        let all = &mut self.receive_queues;
        let Some(queue) = all.queues.get_mut(&id) else { return };
        queue.owner = owner.filter(|_| state != QueueState::Stopped);
        if std::mem::replace(&mut queue.settings.state, state) == state {
            return;
        }
        all.failed.remove(&id);
        match state {
            QueueState::Ready => {}
            QueueState::Stopped => {
                queue.entries = VecDeque::new();
                self.reports.forget_receive_queue(id);
            }
            QueueState::Error => {
                all.failed.insert(id);
                if all.sweep.len() < limits::RECEIVE_QUEUES {
                    all.sweep.push(id);
                }
                all.sweep_interval = FIRST_POLL;
                all.next_sweep = all.next_sweep.min(self.now + FIRST_POLL);
                self.flush_entries(id);
            }
        }
    }

    /// Fails the next entry, and with it the queue.
    pub fn fail_receive_queue(&mut self, id: QueueId, status: Status) {
        let Some(queue) = self.receive_queues.queues.get_mut(&id) else { return };
        let owner = queue.owner;
        let entry = queue.entries.pop_front();
        self.reports.completions.extend(entry.map(|entry| failure(id, owner, &entry, status)));
        self.set_receive_queue_state(id, QueueState::Error, owner);
    }

    fn flush_entries(&mut self, id: QueueId) {
        let Some(queue) = self.receive_queues.queues.get_mut(&id) else { return };
        let flushed = |entry| failure(id, queue.owner, &entry, Status::Flushed);
        self.reports.completions.extend(queue.entries.drain(..).map(flushed));
    }
}

fn failure(
    QueueId(queue): QueueId,
    owner: Option<Qpn>,
    entry: &Entry,
    status: Status,
) -> Completion {
    let qp = owner.map(|qp| qp.0);
    Completion::ReceiveFailed(ReceiveFailed { qp, queue, tag: entry.tag, status })
}
