//! Selective repeat's requester: it resends what the responder names, and asks again for just
//! those responses that are missing. A timeout or an RNR NAK still makes it go back.

use std::ops::Range;

use wasmnic_plugin::transport::Placement;
use wasmnic_plugin::types::{Counter, Instant};
use wasmnic_spec::roce::Psn;

use super::sending::Requester;
use crate::identity::Identity;
use crate::opcode::Operation;
use crate::outbox::Outbox;
use crate::packet::Packet;
use crate::work::{Sequence, Work};

impl Requester {
    pub fn gap_reported(&mut self, qp: &Identity, first: Psn, packets: u32, out: &mut Outbox) {
        let start = self.decode(first);
        out.count(qp, Counter::SequenceNaksReceived);
        self.repair(qp, start..start + Sequence::from(packets), out);
    }

    /// An ACK, or the response to a read or atomic. Payload is placed at once, in any order.
    pub(super) fn take_response(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) {
        let start = self.decode(packet.psn());
        let run = start..start + Sequence::from(packet.count);
        let mut passed = self.gaps.highest.max(self.unacknowledged)..run.end;
        if packet.operation != Some(Operation::Acknowledge) {
            if let Err(problem) = self.place_response(qp, packet, start, memory) {
                return self.cannot_place(qp, packet, problem, now, out);
            }
            self.gaps.fill(&run);
            passed.end = start;
        }
        for (_, part) in parts(&self.queue, passed).filter(|(work, _)| work.fetches()) {
            self.gaps.open(part);
        }
        if run.end > self.gaps.highest {
            self.gaps.highest = run.end;
            self.restart_timeout();
        }
        self.advance_to(self.gaps.complete_to());
        for missing in Vec::from_iter(self.gaps.take_unreported()) {
            out.count(qp, Counter::ImpliedNaks);
            self.repair(qp, missing, out);
        }
    }

    /// What lies past `next` is about to be sent anyway.
    fn repair(&mut self, qp: &Identity, missing: Range<Sequence>, out: &mut Outbox) {
        let missing = missing.start.max(self.unacknowledged)..missing.end.min(self.next);
        if !missing.is_empty() {
            for (work, Range { mut start, end }) in parts(&self.queue, missing) {
                while start < end {
                    let part = start..self.end_of_fetch(start).map_or(end, |bound| bound.min(end));
                    start = part.end;
                    work.send(qp, part, true, out);
                }
            }
            self.restart_timeout();
        }
    }
}

/// The work that a range touches, each with its part of it.
fn parts(
    queue: &std::collections::VecDeque<Work>,
    Range { start, end }: Range<Sequence>,
) -> impl Iterator<Item = (&Work, Range<Sequence>)> {
    let first = queue.partition_point(|work| work.sequences.end <= start);
    let touched =
        queue.range(first..).take_while(move |work| work.sequences.start.max(start) < end);
    touched.map(move |work| (work, work.sequences.start.max(start)..work.sequences.end.min(end)))
}
