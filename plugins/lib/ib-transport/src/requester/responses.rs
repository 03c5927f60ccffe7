//! What each response means for the requests that wait, and when to go back.

use wasmnic_plugin::transport::Placement;
use wasmnic_plugin::types::{Counter, DropCause, Instant, Status};

use super::sending::{Requester, Timer};
use crate::identity::Identity;
use crate::opcode::Operation;
use crate::outbox::Outbox;
use crate::packet::{Packet, Syndrome};
use crate::timing;
use crate::work::Sequence;

const ENDLESS_RNR_RETRIES: u8 = 7;

impl Requester {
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

    /// Returns false if it had to stop at a read or atomic whose own response is missing.
    fn acknowledge_to(&mut self, end: Sequence) -> bool {
        let covered = self.queue.iter().take_while(|work| work.sequences.start < end);
        let blocked = covered.filter(|work| work.fetches()).map(|work| work.sequences.start).next();
        self.advance_to(blocked.unwrap_or(end));
        self.unacknowledged >= end
    }

    fn refetch(&mut self, qp: &Identity, out: &mut Outbox) {
        if !self.refetching && !self.waits_for_receiver() {
            out.count(qp, Counter::ImpliedNaks);
            self.retry(qp, out);
        }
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
}
