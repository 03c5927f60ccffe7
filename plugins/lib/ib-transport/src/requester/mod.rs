//! Sends requests, completes them as responses arrive, and goes back to resend what was lost.

mod selective;

use std::collections::VecDeque;
use std::ops::Range;

use wasmnic_plugin::transport::{Acknowledged, Action, Fault, Placement, Post};
use wasmnic_plugin::types::{Counter, DropCause, Instant, Message, Status};
use wasmnic_spec::roce::Psn;

use crate::gaps::Gaps;
use crate::opcode::Operation;
use crate::outbox::Outbox;
use crate::packet::{Packet, Syndrome};
use crate::queue_pair::Identity;
use crate::timing;
use crate::work::{Sequence, Work, first_sequence, psn, sequence_near};

/// Unacknowledged packets. It bounds what one loss makes us resend, and what a slow peer must
/// queue, yet fills 25 Gb/s over a round trip of 1 ms.
const WINDOW: Sequence = 1024;
/// Sending must go on for the round trips that a repair takes.
const SELECTIVE_WINDOW: Sequence = 4 * WINDOW;
const ENDLESS_RNR_RETRIES: u8 = 7;
/// How long a response that met an absent page waits before it is asked for again.
const PAGE_WAIT: Instant = 500_000;
/// The requests that a congestion window's worth of a long read is asked for in.
const PARTS_PER_WINDOW: u16 = 4;

enum Unplaced {
    PageAbsent,
    Failed(Status),
}

#[derive(Clone, Copy)]
enum Timer {
    Acknowledgement,
    NotReady,
}

pub struct Requester {
    /// Not yet completed, oldest first.
    queue: VecDeque<Work>,
    unacknowledged: Sequence,
    /// What goes to the emulator next, and the position of its work in the queue.
    next: Sequence,
    next_work: usize,
    /// The end of all that ever went to the emulator. No true response lies past it.
    issued: Sequence,
    /// The end of what has left the NIC since we last went back.
    sent: Sequence,
    /// The responses that each request for a read or an atomic has asked for. The responder knows
    /// them by these bounds, so going back keeps them.
    asked: VecDeque<Range<Sequence>>,
    /// How many of those lie before `next`.
    fetches: usize,

    timer: Option<(Instant, Timer)>,
    /// Both count since the last progress.
    retries: u8,
    rnr_retries: u8,
    /// We have asked again for a lost response. Those that were behind it prove nothing new.
    refetching: bool,
    /// For selective repeat: the responses that are missing.
    gaps: Gaps,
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

    fn doom(&mut self, sequence: Sequence, status: Status) {
        if self.doomed.is_none_or(|(earlier, _)| sequence < earlier) {
            self.doomed = Some((sequence, status));
        }
    }

    fn decode(&self, found: Psn) -> Sequence {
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

    pub fn sent(&mut self, qp: &Identity, last: Psn) {
        let last = self.decode(last);
        self.sent = self.sent.max(self.end_of_fetch(last).unwrap_or(last + 1));
        if !qp.class.is_acknowledged() {
            self.advance_to(self.sent.min(self.issued));
        }
    }

    fn end_of_fetch(&self, sequence: Sequence) -> Option<Sequence> {
        self.asked.iter().find(|part| part.contains(&sequence)).map(|part| part.end)
    }

    pub fn stalled(&mut self, at: Psn) {
        let sequence = self.decode(at);
        if self.queue.front().is_some_and(|oldest| oldest.sequences.start <= sequence) {
            self.doom(sequence, Status::LocalProtection);
        }
    }

    pub fn receive(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) {
        let start = self.decode(packet.psn());
        let end = start + Sequence::from(packet.count);
        if end <= self.unacknowledged || end > self.issued {
            return out.dropped(DropCause::Stale, packet.count);
        }
        let syndrome = match packet.operation {
            Some(Operation::Acknowledge) => Syndrome::read(packet.extensions),
            _ => None,
        };
        let is_nak =
            packet.operation == Some(Operation::Acknowledge) && syndrome != Some(Syndrome::Ack);
        if qp.is_selective && !is_nak {
            return self.take_response(qp, packet, memory, now, out);
        }
        // Any response acknowledges all that came before it.
        let arrived = if syndrome == Some(Syndrome::Ack) { end } else { start };
        let response_lost = !self.acknowledge_to(arrived);
        let fail = |this: &mut Self, status| this.doom(this.unacknowledged, status);
        match syndrome {
            Some(Syndrome::InvalidRequest) => fail(self, Status::RemoteInvalidRequest),
            Some(Syndrome::Access) => fail(self, Status::RemoteAccess),
            Some(Syndrome::Operation) => fail(self, Status::RemoteOperation),
            Some(Syndrome::Sequence) if !self.waits_for_receiver() => {
                out.count(qp, Counter::SequenceNaksReceived);
                self.retry(qp, out);
            }
            _ if response_lost => {
                out.dropped(DropCause::AfterGap, packet.count);
                self.refetch(qp, out);
            }
            Some(Syndrome::NotReady(code)) if !self.waits_for_receiver() => {
                self.wait_for_receiver(qp, now + timing::rnr_delay(code), out);
            }
            _ if packet.operation == Some(Operation::Acknowledge) => {}
            _ => match self.place_response(qp, packet, start, memory) {
                Ok(()) => {
                    self.refetching = false;
                    self.advance_to(end);
                }
                Err(problem) => self.cannot_place(qp, packet, problem, now, out),
            },
        }
    }

    fn cannot_place(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        problem: Unplaced,
        now: Instant,
        out: &mut Outbox,
    ) {
        out.dropped(DropCause::Refused, packet.count);
        let at = self.decode(packet.psn());
        match problem {
            Unplaced::Failed(status) => self.doom(at.max(self.unacknowledged), status),
            Unplaced::PageAbsent => {
                self.go_back(qp, out);
                self.refetching = true;
                self.timer = Some((now + PAGE_WAIT, Timer::NotReady));
            }
        }
    }

    fn place_response(
        &self,
        qp: &Identity,
        packet: &Packet,
        start: Sequence,
        memory: &mut impl Placement,
    ) -> Result<(), Unplaced> {
        const BAD: Unplaced = Unplaced::Failed(Status::BadResponse);
        let position = self.queue.partition_point(|work| work.sequences.end <= start);
        let work = self.queue.get(position).filter(|work| work.sequences.contains(&start));
        let work = work.ok_or(BAD)?;
        let placed = match (packet.operation, work.post.message) {
            // Soft-RoCE resumes a read without a First packet, so only the end is checked.
            (Some(Operation::ReadResponse(position)), Message::Read(_)) => {
                let offset = work.offset_of(qp, start);
                let expected = (work.post.length - offset).min(packet.count * qp.mtu());
                let ends =
                    start + Sequence::from(packet.count) >= self.end_of_fetch(start).ok_or(BAD)?;
                // The response to a repair ends where its gap does.
                if packet.payload_length != expected
                    || (position.ends() != ends && !qp.is_selective)
                {
                    return Err(BAD);
                }
                memory.scatter(packet.id, work.post.id, offset)
            }
            (Some(Operation::AtomicAcknowledge), Message::Atomic(_)) => {
                memory.scatter_value(packet.id, work.post.id, packet.atomic_result())
            }
            _ => return Err(BAD),
        };
        placed.map_err(|fault| match fault {
            Fault::Absent => Unplaced::PageAbsent,
            _ => Unplaced::Failed(Status::LocalProtection),
        })
    }

    /// Returns false if it had to stop at a read or atomic whose own response is missing.
    fn acknowledge_to(&mut self, end: Sequence) -> bool {
        let covered = self.queue.iter().take_while(|work| work.sequences.start < end);
        let blocked = covered.filter(|work| work.fetches()).map(|work| work.sequences.start).next();
        self.advance_to(blocked.unwrap_or(end));
        self.unacknowledged >= end
    }

    fn advance_to(&mut self, end: Sequence) {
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

    fn go_back(&mut self, qp: &Identity, out: &mut Outbox) {
        (self.next, self.next_work, self.fetches, self.sent) = (self.unacknowledged, 0, 0, 0);
        (self.timer, self.gaps) = (None, Gaps::default());
        out.act(Action::Rewind(qp.number));
    }

    fn retry(&mut self, qp: &Identity, out: &mut Outbox) {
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

    fn refetch(&mut self, qp: &Identity, out: &mut Outbox) {
        if !self.refetching && !self.waits_for_receiver() {
            out.count(qp, Counter::ImpliedNaks);
            self.retry(qp, out);
        }
    }

    fn waits_for_receiver(&self) -> bool {
        matches!(self.timer, Some((_, Timer::NotReady)))
    }

    fn wait_for_receiver(&mut self, qp: &Identity, until: Instant, out: &mut Outbox) {
        out.count(qp, Counter::RnrNaksReceived);
        let allowed = qp.connection.rnr_retry_count;
        if allowed != ENDLESS_RNR_RETRIES && self.rnr_retries >= allowed {
            return self.doom(self.unacknowledged, Status::RnrRetriesExceeded);
        }
        (self.retries, self.rnr_retries) = (0, self.rnr_retries.saturating_add(1));
        self.go_back(qp, out);
        self.timer = Some((until, Timer::NotReady));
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
        if self.timer.is_none() && qp.class.is_acknowledged() && self.awaits_response() {
            let timeout = timing::ack_timeout(qp.connection.ack_timeout, self.retries);
            self.timer = timeout.map(|timeout| (now + timeout, Timer::Acknowledgement));
        }
        self.timer.map(|(at, _)| at)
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
