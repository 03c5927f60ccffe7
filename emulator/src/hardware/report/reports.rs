//! Completions and events, collected during a round and handed to the device at its end.

use std::collections::VecDeque;
use std::mem;

use crate::base::ids::{Nanos, Qpn, QueueId};
use crate::wit::conversions::Mismatch;
use crate::wit::device::{Completion, Event};
use crate::wit::tags::{TagDone, TagStep};

#[derive(Default)]
pub struct Reports {
    completions: Vec<Completion>,
    events: VecDeque<Event>,
    /// Queue pairs whose PSNs the device has asked for.
    queries: Vec<Qpn>,
    /// When the device has asked to be woken.
    timer: Option<Nanos>,
}

impl Reports {
    pub fn len(&self) -> usize {
        self.completions.len() + self.events.len() + self.queries.len()
    }

    #[inline]
    pub fn complete(&mut self, completion: Completion) {
        self.completions.push(completion);
    }

    /// Before all that waits, of which it may concern any.
    pub fn warn(&mut self, mismatches: impl Iterator<Item = Mismatch>) {
        self.completions.splice(..0, mismatches.map(Completion::Mismatch));
    }

    /// Removes the latest completion if it tells of this entry's match, and says whether it did.
    pub fn take_back_match(&mut self, done: &TagDone) -> bool {
        let wanted = (done.queue, done.handle, TagStep::Matched);
        let is_it = |it: &mut _| matches!(*it, Completion::Tagged(it) if (it.queue, it.handle, it.step) == wanted);
        self.completions.pop_if(is_it).is_some()
    }

    pub fn raise(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn query(&mut self, qp: Qpn) {
        self.queries.push(qp);
    }

    pub fn timer(&self) -> Option<Nanos> {
        self.timer
    }

    pub fn wake_at(&mut self, deadline: Nanos) {
        self.timer = Some(deadline);
    }

    /// Swaps them for an empty list, so that both allocations are kept.
    #[inline]
    pub fn take_completions(&mut self, into: &mut Vec<Completion>) {
        into.clear();
        mem::swap(&mut self.completions, into);
    }

    pub fn take_queries(&mut self) -> Vec<Qpn> {
        mem::take(&mut self.queries)
    }

    /// An event follows the completions that preceded it.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front_if(|_| self.completions.is_empty())
    }

    #[inline]
    pub fn take_due_timer(&mut self, now: Nanos) -> bool {
        self.timer.take_if(|deadline| *deadline <= now).is_some()
    }

    /// A driver crashes on a completion for a queue pair that it has reset.
    pub fn forget_qp(&mut self, Qpn(qp): Qpn) {
        self.completions.retain(|completion| match completion {
            Completion::Request(done) => done.qp != qp,
            Completion::Message(done) => done.qp != qp,
            Completion::ReceiveFailed(failed) => failed.qp != Some(qp),
            Completion::Mismatch(mismatch) => mismatch.qp != qp,
            Completion::Frame(_) | Completion::Unused(_) | Completion::Tagged(_) => true,
        });
        self.events.retain(
            |event| !matches!(*event, Event::Alarm((it, _)) | Event::Drained(it) if it == qp),
        );
    }

    pub fn forget_receive_queue(&mut self, QueueId(queue): QueueId) {
        self.completions.retain(|completion| match completion {
            Completion::Request(_) | Completion::Mismatch(_) => true,
            Completion::Tagged(done) => done.queue != queue,
            Completion::Message(done) => done.queue != queue,
            Completion::ReceiveFailed(failed) => failed.queue != queue,
            Completion::Frame(done) => done.queue != queue,
            Completion::Unused(rest) => rest.queue != queue,
        });
    }
}
