//! A posted request with its PSNs, and the bursts that carry it.

use std::ops::Range;

use wasmnic_plugin::transport::{Post, RequestBytes, Source, Target};
use wasmnic_plugin::types::{AtomicMessage, AtomicOperation, Message, RemoteMemory, Trailer};
use wasmnic_spec::roce::{Psn, atomic_eth, bth, dceth, deth, reth, trailer, xrceth};

use crate::identity::Identity;
use crate::opcode::{Class, Ending, Operation, Position};
use crate::outbox::Outbox;

/// A queue key with this bit stands for the sender's own.
const OWN_QUEUE_KEY: u32 = 1 << 31;

/// A PSN with the wraps counted in, so that plain comparisons hold.
pub type Sequence = u64;

pub fn psn(sequence: Sequence) -> Psn {
    Psn::new(sequence as u32)
}

/// Far enough from zero for a stale PSN to be decoded.
pub fn first_sequence(psn: Psn) -> Sequence {
    (1 << 32) + Sequence::from(psn.value())
}

pub fn sequence_near(known: Sequence, found: Psn) -> Sequence {
    known.wrapping_add_signed(found.since(psn(known)).into())
}

pub struct Work {
    pub post: Post,
    /// Of its packets, or for a read of the response's.
    pub sequences: Range<Sequence>,
}

impl Work {
    /// A read or an atomic: it needs its own response, and the responder's resources.
    pub fn fetches(&self) -> bool {
        matches!(self.post.message, Message::Read(_) | Message::Atomic(_))
    }

    pub fn suits(&self, class: Class) -> bool {
        let addressed = match self.post.target {
            Target::Peer => matches!(class, Class::Reliable | Class::Unreliable),
            Target::Queue(_) => class == Class::Extended,
            Target::Recipient(_) => matches!(class, Class::Datagram | Class::Dynamic),
        };
        addressed && class.has(self.operation(Position::Only).0)
    }

    pub fn offset_of(&self, qp: &Identity, sequence: Sequence) -> u32 {
        (sequence - self.sequences.start) as u32 * qp.mtu()
    }

    /// Sends these of its packets, or asks for these of the response's.
    #[inline]
    pub fn send(&self, qp: &Identity, part: Range<Sequence>, is_repair: bool, out: &mut Outbox) {
        let (offset, span) = (self.offset_of(qp, part.start), (part.end - part.start) as u32);
        let bytes = (self.post.length - offset).min(span * qp.mtu());
        let (length, packets, fetches) = match self.post.message {
            Message::Atomic(AtomicMessage {
                operation: AtomicOperation::Masked(masked), ..
            }) => (masked.operand_bytes(), 1, masked.size.into()),
            _ if self.fetches() => (0, 1, bytes),
            _ => (bytes, span, 0),
        };
        let source = RequestBytes { id: self.post.id, offset, fetches };
        let source = if is_repair { Source::Repair(source) } else { Source::Request(source) };
        out.burst(qp, source, (length, packets), |out, index| {
            let sequence = part.start + Sequence::from(index);
            self.write_headers(qp, sequence, bytes, index + 1 == packets, out);
        });
    }

    #[inline]
    fn operation(&self, position: Position) -> (Operation, Option<u32>) {
        let split = |trailer| Ending::split(if position.ends() { trailer } else { Trailer::None });
        match self.post.message {
            Message::Send(trailer) => {
                let (ending, value) = split(trailer);
                (Operation::Send(position, ending), value)
            }
            Message::Write(write) => {
                let (ending, value) =
                    split(write.immediate.map_or(Trailer::None, Trailer::Immediate));
                (Operation::Write(position, ending), value)
            }
            Message::Read(_) => (Operation::Read, None),
            Message::Atomic(atomic) => match atomic.operation {
                AtomicOperation::CompareSwap(_) => (Operation::CompareSwap, None),
                AtomicOperation::FetchAdd(_) => (Operation::FetchAdd, None),
                AtomicOperation::Masked(it) if it.is_addition => (Operation::MaskedFetchAdd, None),
                AtomicOperation::Masked(_) => (Operation::MaskedCompareSwap, None),
            },
        }
    }

    #[inline]
    fn write_headers(
        &self,
        qp: &Identity,
        sequence: Sequence,
        burst_bytes: u32,
        ends_burst: bool,
        out: &mut Outbox,
    ) {
        let Range { start, end } = self.sequences;
        let position = Position::of((sequence - start) as u32, (end - start) as u32);
        let (operation, trailer_value) = self.operation(position);
        let completes_receive =
            matches!(operation, Operation::Send(..) | Operation::Write(_, Ending::Immediate));

        let header = out.bth(qp, operation, psn(sequence));
        bth::SOLICITED.set(header, self.post.solicited && completes_receive && position.ends());
        bth::ACK_REQUEST.set(header, ends_burst && qp.class.is_acknowledged());
        match self.post.target {
            Target::Peer => {}
            Target::Queue(queue) => {
                xrceth::SHARED_QUEUE.set(out.extension::<{ xrceth::SIZE }>(), queue)
            }
            Target::Recipient(to) if qp.class == Class::Dynamic => {
                bth::DESTINATION_QP.set(header, to.qp);
                let header = out.extension::<{ dceth::SIZE }>();
                dceth::INITIATOR.set(header, qp.number);
                dceth::BASE_PSN.set(header, qp.session.first.value());
                dceth::SESSION.set(header, qp.session.id);
                dceth::ACCESS_KEY.set(header, to.access_key);
            }
            Target::Recipient(to) => {
                bth::DESTINATION_QP.set(header, to.qp);
                let own = to.queue_key & OWN_QUEUE_KEY != 0;
                let header = out.extension::<{ deth::SIZE }>();
                deth::QUEUE_KEY
                    .set(header, if own { qp.connection.queue_key } else { to.queue_key });
                deth::SOURCE_QP.set(header, qp.wire_number);
            }
        }

        match self.post.message {
            Message::Write(write) if position.begins() => {
                write_reth(write.to, 0, self.post.length, out)
            }
            Message::Read(source) => {
                write_reth(source, self.offset_of(qp, sequence), burst_bytes, out);
            }
            Message::Atomic(atomic) => {
                let (operand, compare) = match atomic.operation {
                    AtomicOperation::CompareSwap(operands) => (operands.swap, operands.compare),
                    AtomicOperation::FetchAdd(addend) => (addend, 0),
                    AtomicOperation::Masked(it) => {
                        return write_reth(atomic.at, 0, it.size.into(), out);
                    }
                };
                let header = out.extension::<{ atomic_eth::SIZE }>();
                atomic_eth::ADDRESS.set(header, atomic.at.address);
                atomic_eth::KEY.set(header, atomic.at.key);
                atomic_eth::SWAP_OR_ADD.set(header, operand);
                atomic_eth::COMPARE.set(header, compare);
            }
            Message::Write(_) | Message::Send(_) => {}
        }
        if let Some(value) = trailer_value {
            trailer::VALUE.set(out.extension::<{ trailer::SIZE }>(), value);
        }
    }
}

#[inline]
fn write_reth(memory: RemoteMemory, offset: u32, length: u32, out: &mut Outbox) {
    let header = out.extension::<{ reth::SIZE }>();
    reth::ADDRESS.set(header, memory.address.wrapping_add(offset.into()));
    reth::KEY.set(header, memory.key);
    reth::LENGTH.set(header, length);
}
