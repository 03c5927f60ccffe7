//! A piece in flight, and the packets that it is sent as.

use wasmnic_plugin::transport::{RequestBytes, Source};
use wasmnic_plugin::types::{Instant, Message, Qpn, RemoteMemory, Trailer};
use wasmnic_spec::roce::{Psn, bth, reth, trailer};
use wasmnic_spec::srd::{PACKETS_PER_PIECE, opcode, srdeth};

use super::backlog::Request;
use crate::base::outbox::Outbox;
use crate::base::span::{Bitmap, Extent, Span};
use crate::base::time;

/// A queue pair in one of its lives.
#[derive(Clone, Copy)]
pub struct Sender {
    pub qp: Qpn,
    pub session: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// It is to be sent at this time.
    Held(Instant),
    /// Its burst waits in the emulator. That can take long, and is no sign of loss.
    Queued,
    /// It counts as lost at this time.
    Sent(Instant),
}

pub struct Piece {
    pub request: Request,
    pub extent: Extent,
    pub slot: u16,
    pub number: u32,
    /// The packets that have not been acknowledged, or for a read have not come.
    pub missing: Bitmap,
    pub stage: Stage,
    /// The packets of the latest try, if there has been one.
    pub latest_try: Option<Span>,
    /// Since the peer's last answer.
    pub timeouts: u8,
    pub rnr_refusals: u8,
}

impl Piece {
    pub fn is_read(&self) -> bool {
        matches!(self.request.message, Message::Read(_))
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.stage {
            Stage::Held(deadline) | Stage::Sent(deadline) => Some(deadline),
            Stage::Queued => None,
        }
    }

    /// Sends the packets from the first missing one to the last, or asks for them. Returns the PSN
    /// of the last that will leave, and the bytes that they stand for.
    pub fn send(&mut self, sender: Sender, now: Instant, out: &mut Outbox) -> (Psn, u32) {
        let span = Span::around(self.missing);
        let (offset, length) = self.extent.bytes_of(span).expect("it misses only what it has");
        (self.stage, self.latest_try) = (Stage::Queued, Some(span));
        let psn = Psn::new(self.number.wrapping_mul(PACKETS_PER_PIECE)).plus(span.first());
        self.write_headers(sender, span, psn, now, out);

        let (sent, fetches, packets) =
            if self.is_read() { (0, length, 1) } else { (length, 0, span.count()) };
        let source = Source::Request(RequestBytes { id: self.request.id, offset, fetches });
        out.send(sender.qp, source, sent, packets);
        (psn.plus(packets - 1), length)
    }

    fn write_headers(&self, sender: Sender, span: Span, psn: Psn, now: Instant, out: &mut Outbox) {
        let Request { recipient, length, solicited, .. } = self.request;
        let (opcode, remote, immediate) = self.operation();
        bth::SOLICITED.set(out.bth(opcode, recipient.qp, psn), solicited);

        let header: &mut [u8; srdeth::SIZE] = out.extension();
        srdeth::LOG_MTU.set(header, self.extent.mtu.ilog2() as u8);
        srdeth::SOURCE_QP.set(header, sender.qp);
        srdeth::SESSION.set(header, sender.session);
        srdeth::NUMBER.set(header, self.number);
        srdeth::SLOT.set(header, self.slot);
        srdeth::PACKETS.set(header, span.count() as u8);
        srdeth::TIME.set(header, time::stamp(now));
        srdeth::QUEUE_KEY.set(header, recipient.queue_key);
        srdeth::OFFSET.set(header, self.extent.offset);

        if let Some(RemoteMemory { key, address }) = remote {
            let header: &mut [u8; reth::SIZE] = out.extension();
            reth::ADDRESS.set(header, address);
            reth::KEY.set(header, key);
            reth::LENGTH.set(header, length);
        }
        if let Some(immediate) = immediate {
            trailer::VALUE.set(out.extension::<{ trailer::SIZE }>(), immediate);
        }
    }

    /// Its opcode, and what its RETH and its trailer hold.
    fn operation(&self) -> (u8, Option<RemoteMemory>, Option<u32>) {
        let is_last = self.extent.end() == self.request.length;
        match self.request.message {
            Message::Read(from) => (opcode::READ_REQUEST, Some(from), None),
            Message::Write(write) if is_last && write.immediate.is_some() => {
                (opcode::WRITE_IMMEDIATE, Some(write.to), write.immediate)
            }
            Message::Write(write) => (opcode::WRITE, Some(write.to), None),
            Message::Send(Trailer::Immediate(value)) => (opcode::SEND_IMMEDIATE, None, Some(value)),
            _ => (opcode::SEND, None, None),
        }
    }
}

/// SRD has no atomics, and invalidates no keys.
pub fn can_carry(message: Message) -> bool {
    !matches!(message, Message::Atomic(_) | Message::Send(Trailer::Invalidate(_)))
}
