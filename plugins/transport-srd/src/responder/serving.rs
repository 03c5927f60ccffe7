//! Places sends and writes, and answers reads.

use wasmnic_plugin::transport::{Placement, ReadBytes, Source};
use wasmnic_plugin::types::{
    Arrival, Connection, Counter, DropCause, Instant, RemoteMemory, Trailer,
};
use wasmnic_spec::roce::{Psn, bth};
use wasmnic_spec::srd::{opcode, sack, srdeth};

use super::ledger::Ledger;
use crate::base::outbox::Outbox;
use crate::base::packet::Packet;
use crate::base::refusal::Refusal;
use crate::base::span::{Bitmap, Extent, Span};

#[derive(Default)]
pub struct Responder {
    ledger: Ledger,
}

impl Responder {
    /// `recipient` is that of the queue pair that the packet is for, if that is one for SRD.
    pub fn receive(
        &mut self,
        packet: &Packet,
        recipient: Option<&Connection>,
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) {
        if packet.opcode == opcode::READ_REQUEST {
            // To read twice does no harm, so reads need no entry.
            let served =
                admit(packet, recipient, out).and_then(|mtu| read(packet, mtu, memory, out));
            return served.unwrap_or_else(|refusal| acknowledge(packet, 0, Some(refusal), out));
        }
        let Some(entry) = self.ledger.entry(memory.sender(packet.id), packet.srdeth, now) else {
            return out.dropped(DropCause::Stale, packet.count);
        };
        let Some(span) = packet.span() else {
            return out.dropped(DropCause::Malformed, packet.count);
        };
        // A refusal stands too: the sender may have reported it, and then nothing must arrive.
        if entry.refusal.is_some() || span.bitmap() & !entry.arrived == 0 {
            out.count(packet.qp, Counter::DuplicateRequests, packet.count);
        } else {
            let placed = admit(packet, recipient, out).and_then(|mtu| match packet.opcode {
                opcode::SEND | opcode::SEND_IMMEDIATE => send(packet, span, memory),
                _ => write(packet, span, entry.arrived, mtu, memory, out),
            });
            entry.refusal = placed.err();
            entry.arrived |= placed.map_or(0, |()| span.bitmap());
        }
        acknowledge(packet, entry.arrived, entry.refusal, out);
    }
}

/// Returns the MTU, which both ends must share.
fn admit(
    packet: &Packet,
    recipient: Option<&Connection>,
    out: &mut Outbox,
) -> Result<u32, Refusal> {
    let recipient = recipient.ok_or(Refusal::NoRecipient)?;
    if srdeth::QUEUE_KEY.get(packet.srdeth) != recipient.queue_key {
        out.count(packet.qp, Counter::KeyViolations, 1);
        return Err(Refusal::NoRecipient);
    }
    let is_shared = recipient.mtu.ilog2() == srdeth::LOG_MTU.get(packet.srdeth).into();
    is_shared.then_some(recipient.mtu.into()).ok_or(Refusal::Failed)
}

fn send(packet: &Packet, span: Span, memory: &mut impl Placement) -> Result<(), Refusal> {
    if span.last() > 0 {
        return Err(Refusal::Failed);
    }
    memory.receive(packet.id, 0)?;
    deliver(packet, packet.payload_length, memory)
}

/// `before` is what had arrived of the piece. An immediate is delivered with the last to arrive.
fn write(
    packet: &Packet,
    span: Span,
    before: Bitmap,
    mtu: u32,
    memory: &mut impl Placement,
    out: &mut Outbox,
) -> Result<(), Refusal> {
    let part = Part::of(packet, span, mtu)?;
    if part.length != packet.payload_length {
        return Err(Refusal::Failed);
    }
    memory.write(packet.id, part.memory, part.message_length - part.offset, part.offset == 0)?;
    if before | span.bitmap() == part.piece.packets().bitmap() {
        if packet.trailer() != Trailer::None {
            deliver(packet, part.message_length, memory)?;
        }
        out.count(packet.qp, Counter::DatagramBytesWritten, part.piece.length);
    }
    Ok(())
}

fn deliver(packet: &Packet, length: u32, memory: &mut impl Placement) -> Result<(), Refusal> {
    let arrival = Arrival {
        length,
        written: packet.opcode == opcode::WRITE_IMMEDIATE,
        trailer: packet.trailer(),
        solicited: bth::SOLICITED.get(packet.bth),
        source_qp: srdeth::SOURCE_QP.get(packet.srdeth),
    };
    Ok(memory.deliver(packet.id, arrival)?)
}

fn read(
    packet: &Packet,
    mtu: u32,
    memory: &mut impl Placement,
    out: &mut Outbox,
) -> Result<(), Refusal> {
    let span = Span::new(packet.position, srdeth::PACKETS.get(packet.srdeth).into());
    let span = span.ok_or(Refusal::Failed)?;
    let part = Part::of(packet, span, mtu)?;
    memory.admit_read(packet.id, part.memory, part.length, part.offset > 0)?;
    out.count(packet.qp, Counter::DatagramBytesRead, part.length);
    begin_response(packet, opcode::READ_RESPONSE, 0, out);
    let source = Source::ReadResponse(ReadBytes { packets: packet.id, memory: part.memory });
    out.send(packet.qp, source, part.length, span.count());
    Ok(())
}

/// Its PSN is that of the last packet that it answers.
fn acknowledge(packet: &Packet, arrived: Bitmap, refusal: Option<Refusal>, out: &mut Outbox) {
    if refusal.is_some() {
        out.dropped(DropCause::Refused, packet.count);
    }
    begin_response(packet, opcode::ACKNOWLEDGE, packet.count - 1, out);
    let header: &mut [u8; sack::SIZE] = out.extension();
    sack::REFUSAL.set(header, refusal.map_or(0, |refusal| refusal as u8));
    sack::ARRIVED.set(header, arrived);
    out.send(packet.qp, Source::Answer(packet.id), 0, 1);
}

fn begin_response(packet: &Packet, opcode: u8, skipped: u32, out: &mut Outbox) {
    let psn = Psn::new(bth::PSN.get(packet.bth)).plus(skipped);
    out.bth(opcode, srdeth::SOURCE_QP.get(packet.srdeth), psn);
    *out.extension() = *packet.srdeth;
}

/// The bytes of a read or write that some packets of a piece stand for.
struct Part {
    piece: Extent,
    memory: RemoteMemory,
    /// In the message.
    offset: u32,
    length: u32,
    message_length: u32,
}

impl Part {
    fn of(packet: &Packet, span: Span, mtu: u32) -> Result<Self, Refusal> {
        let (RemoteMemory { key, address }, message_length) = packet.remote_range();
        let piece = Extent::new(srdeth::OFFSET.get(packet.srdeth), message_length, mtu);
        let piece = piece.ok_or(Refusal::Failed)?;
        let (offset, length) = piece.bytes_of(span).ok_or(Refusal::Failed)?;
        let address = address.checked_add(offset.into()).ok_or(Refusal::Access)?;
        Ok(Self { piece, memory: RemoteMemory { key, address }, offset, length, message_length })
    }
}
