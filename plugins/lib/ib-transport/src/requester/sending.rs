//! The requests that wait: what goes out next, what is over, and the timer.

use std::collections::VecDeque;
use std::ops::Range;

use wasmnic_plugin::transport::{Acknowledged, Action, Placement, Post};
use wasmnic_plugin::types::{Counter, Instant, Status};
use wasmnic_spec::roce::Psn;

use crate::gaps::Gaps;
use crate::identity::Identity;
use crate::outbox::Outbox;
use crate::timing;
use crate::work::{Sequence, Work, first_sequence, psn, sequence_near};

/// Unacknowledged packets. It bounds what one loss makes us resend, and what a slow peer must
/// queue, yet fills 25 Gb/s over a round trip of 1 ms.
const WINDOW: Sequence = 1024;
/// Sending must go on for the round trips that a repair takes.
const SELECTIVE_WINDOW: Sequence = 4 * WINDOW;
/// Each part of a message asks for an acknowledgement, which makes room for a part as short.
const SHORTEST_PART: Sequence = 64;
/// The requests that a congestion window's worth of a long read is asked for in.
const PARTS_PER_WINDOW: u16 = 4;

#[derive(Clone, Copy)]
pub(super) enum Timer {
    Acknowledgement,
    NotReady,
}

pub struct Requester {
    /// Not yet completed, oldest first.
    pub(super) queue: VecDeque<Work>,
    pub(super) unacknowledged: Sequence,
    /// What goes to the emulator next, and the position of its work in the queue.
    pub(super) next: Sequence,
    next_work: usize,
    /// The end of all that ever went to the emulator. No true response lies past it.
    pub(super) issued: Sequence,
    /// The end of what has left the NIC since we last went back.
    sent: Sequence,
    /// The responses that each request for a read or an atomic has asked for. The responder knows
    /// them by these bounds, so going back keeps them.
    asked: VecDeque<Range<Sequence>>,
    /// How many of those lie before `next`.
    fetches: usize,

    pub(super) timer: Option<(Instant, Timer)>,
    /// Both count since the last progress.
    pub(super) retries: u8,
    pub(super) rnr_retries: u8,
    /// We have asked again for a lost response. Those that were behind it prove nothing new.
    pub(super) refetching: bool,
    /// For selective repeat: the responses that are missing.
    pub(super) gaps: Gaps,
    /// The work at this sequence cannot succeed, and fails once it is the oldest.
    doomed: Option<(Sequence, Status)>,

    /// What the emulator has not been told yet.
    progressed: bool,
    completed: u32,
}

impl Requester {
    pub fn new(first: Psn) -> Self {
        let first = first_sequence(first);
        Self {
            queue: VecDeque::new(),
            unacknowledged: first,
            next: first,
            next_work: 0,
            issued: first,
            sent: 0,
            asked: VecDeque::new(),
            fetches: 0,
            timer: None,
            retries: 0,
            rnr_retries: 0,
            refetching: false,
            gaps: Gaps::default(),
            doomed: None,
            progressed: false,
            completed: 0,
        }
    }

    pub fn next_psn(&self) -> Psn {
        psn(self.next)
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn has_failed(&self) -> bool {
        self.failure().is_some()
    }

    fn failure(&self) -> Option<Status> {
        let (sequence, status) = self.doomed?;
        self.queue.front()?.sequences.contains(&sequence).then_some(status)
    }

    pub(super) fn doom(&mut self, sequence: Sequence, status: Status) {
        if self.doomed.is_none_or(|(earlier, _)| sequence < earlier) {
            self.doomed = Some((sequence, status));
        }
    }

    pub(super) fn decode(&self, found: Psn) -> Sequence {
        sequence_near(self.unacknowledged, found)
    }

    #[inline]
    pub fn post(&mut self, qp: &Identity, post: &Post) {
        let start = self.queue.back().map_or(self.unacknowledged, |last| last.sequences.end);
        let work = Work {
            post: *post,
            sequences: start..start + Sequence::from(qp.packets_for(post.length)),
        };
        if !work.suits(qp.class) {
            self.doom(start, Status::LocalOperation);
        }
        self.queue.push_back(work);
    }

    pub fn sent(&mut self, qp: &Identity, last: Psn, at: Instant) {
        let last = self.decode(last);
        self.sent = self.sent.max(self.end_of_fetch(last).unwrap_or(last + 1));
        if !qp.class.is_acknowledged() {
            self.advance_to(self.sent.min(self.issued));
        }
        self.start_timeout(qp, at);
    }

    pub(super) fn end_of_fetch(&self, sequence: Sequence) -> Option<Sequence> {
        self.asked.iter().find(|part| part.contains(&sequence)).map(|part| part.end)
    }

    pub fn stalled(&mut self, at: Psn) {
        let sequence = self.decode(at);
        if self.queue.front().is_some_and(|oldest| oldest.sequences.start <= sequence) {
            self.doom(sequence, Status::LocalProtection);
        }
    }

    pub(super) fn advance_to(&mut self, end: Sequence) {
        if end <= self.unacknowledged {
            return;
        }
        self.unacknowledged = end;
        while self.queue.pop_front_if(|work| work.sequences.end <= end).is_some() {
            self.completed += 1;
            self.next_work = self.next_work.saturating_sub(1);
        }
        while self.asked.pop_front_if(|part| part.end <= end).is_some() {
            self.fetches = self.fetches.saturating_sub(1);
        }
        self.next = self.next.max(end);
        self.progressed = true;
        (self.retries, self.rnr_retries) = (0, 0);
        self.restart_timeout();
    }

    pub(super) fn restart_timeout(&mut self) {
        self.timer.take_if(|(_, timer)| matches!(timer, Timer::Acknowledgement));
    }

    pub(super) fn go_back(&mut self, qp: &Identity, out: &mut Outbox) {
        (self.next, self.next_work, self.fetches, self.sent) = (self.unacknowledged, 0, 0, 0);
        (self.timer, self.gaps) = (None, Gaps::default());
        out.act(Action::Rewind(qp.number));
    }

    pub(super) fn retry(&mut self, qp: &Identity, out: &mut Outbox) {
        // Nothing has left since we last went back, so this is about the attempt before.
        if self.sent == 0 {
            return;
        }
        if self.retries >= qp.connection.retry_count {
            return self.doom(self.unacknowledged, Status::RetriesExceeded);
        }
        self.retries += 1;
        self.refetching = self.fetches > 0;
        self.go_back(qp, out);
    }

    pub(super) fn waits_for_receiver(&self) -> bool {
        matches!(self.timer, Some((_, Timer::NotReady)))
    }

    /// Reports progress or failure, sends what may be sent, and returns when to look again.
    pub fn settle(
        &mut self,
        qp: &Identity,
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) -> Option<Instant> {
        if let Some((_, Timer::Acknowledgement)) = self.timer.take_if(|(at, _)| *at <= now) {
            out.count(qp, Counter::AckTimeouts);
            self.retry(qp, out);
        }
        if std::mem::take(&mut self.progressed) {
            let (next, completed) =
                (psn(self.unacknowledged).value(), std::mem::take(&mut self.completed));
            out.act(Action::Acknowledge(Acknowledged { qp: qp.number, next, completed }));
        }
        if let Some(status) = self.failure() {
            out.act(Action::FailRequest((qp.number, status)));
            return None;
        }
        if !self.waits_for_receiver() {
            self.issue(qp, memory, out);
        }
        self.start_timeout(qp, now);
        self.timer.map(|(at, _)| at)
    }

    fn start_timeout(&mut self, qp: &Identity, from: Instant) {
        if self.timer.is_none() && qp.class.is_acknowledged() && self.awaits_response() {
            let timeout = timing::ack_timeout(qp.connection.ack_timeout, self.retries);
            self.timer = timeout.map(|timeout| (from + timeout, Timer::Acknowledgement));
        }
    }

    /// Packets that still wait for their turn in the emulator cannot be late.
    fn awaits_response(&self) -> bool {
        !self.queue.is_empty() && self.sent > self.unacknowledged
    }

    #[inline]
    fn issue(&mut self, qp: &Identity, memory: &mut impl Placement, out: &mut Outbox) {
        let window_end =
            self.unacknowledged + if qp.is_selective { SELECTIVE_WINDOW } else { WINDOW };
        while let Some(work) = self.queue.get(self.next_work) {
            let doomed = self.doomed.is_some_and(|(sequence, _)| sequence < work.sequences.end);
            if self.next >= window_end || doomed {
                break;
            }
            let mut end = work.sequences.end.min(window_end);
            if work.fetches() {
                let Some(fetch_end) = self.next_fetch(qp, work, memory) else { break };
                end = fetch_end;
                if self.fetches == self.asked.len() {
                    self.asked.push_back(self.next..end);
                }
                self.fetches += 1;
            } else if end < work.sequences.end.min(self.next + SHORTEST_PART) {
                break;
            }
            work.send(qp, self.next..end, false, out);
            self.next = end;
            self.next_work += usize::from(end == work.sequences.end);
        }
        self.issued = self.issued.max(self.next);
    }

    /// Where the next request for this work ends, if it may be made now. Nothing acknowledges a
    /// response, so a congestion window can govern a read only by how much is asked for.
    fn next_fetch(
        &self,
        qp: &Identity,
        work: &Work,
        memory: &mut impl Placement,
    ) -> Option<Sequence> {
        let depth = qp.connection.initiator_depth.max(1);
        if self.fetches >= depth.into() {
            return None;
        } else if let Some(before) = self.asked.get(self.fetches) {
            return Some(before.end);
        }
        let rest = work.sequences.end - self.next;
        let Some(bytes) = (rest > 1).then(|| memory.window(qp.number)).flatten() else {
            return Some(work.sequences.end);
        };
        let window = Sequence::from(qp.packets_for(bytes));
        let end = self.next + (window / Sequence::from(depth.min(PARTS_PER_WINDOW))).clamp(1, rest);
        (end <= self.unacknowledged + window).then_some(end)
    }
}
