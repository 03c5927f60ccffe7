//! The payload of a response to a read or an atomic.

use wasmnic_plugin::transport::{Fault, Placement};
use wasmnic_plugin::types::{DropCause, Instant, Message, Status};

use super::sending::{Requester, Timer};
use crate::identity::Identity;
use crate::opcode::Operation;
use crate::outbox::Outbox;
use crate::packet::Packet;
use crate::timing::PAGE_WAIT;
use crate::work::Sequence;

pub(super) enum Unplaced {
    PageAbsent,
    Failed(Status),
}

impl Requester {
    pub(super) fn place_response(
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

    pub(super) fn cannot_place(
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
}
