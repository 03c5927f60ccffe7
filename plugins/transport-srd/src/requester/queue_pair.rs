//! What a queue pair does when a request is posted, is answered, or is not.

use wasmnic_plugin::transport::{Fault, Placement, Post, Target};
use wasmnic_plugin::types::{Connection, Counter, DropCause, Instant, IpAddress, Qpn, Status};
use wasmnic_spec::roce::Psn;
use wasmnic_spec::srd::{opcode, sack};

use super::backlog::{Backlog, Request};
use super::detours::Detours;
use super::flight::Flight;
use super::patience;
use super::piece::{self, Sender, Stage};
use crate::base::outbox::Outbox;
use crate::base::packet::Packet;
use crate::base::refusal::Refusal;
use crate::base::span::Bitmap;

const ENDLESS_RNR_RETRIES: u8 = 7;

pub struct Requester {
    qp: Qpn,
    connection: Connection,
    backlog: Backlog,
    flight: Flight,
    /// Requests that SRD cannot carry.
    unsupported: Vec<u32>,
}

impl Requester {
    pub fn new(qp: Qpn, session: u32, connection: Connection, window: u32) -> Self {
        let (backlog, flight) = (Backlog::new(window), Flight::new(Sender { qp, session }));
        Self { qp, connection, backlog, flight, unsupported: Vec::new() }
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn reconfigure(&mut self, connection: Connection) {
        self.connection = connection;
    }

    pub fn post(&mut self, post: &Post, address: IpAddress) {
        let &Post { id, length, solicited, target, message, .. } = post;
        match target {
            Target::Recipient(recipient) if piece::can_carry(message) => {
                let request = Request { id, address, recipient, message, length, solicited };
                self.backlog.add(request, self.connection.mtu.into());
            }
            _ => self.unsupported.push(id),
        }
    }

    pub fn sent(&mut self, psn: Psn, now: Instant) {
        self.flight.note_sent(psn, now);
    }

    pub fn stalled(&mut self, psn: Psn, now: Instant, out: &mut Outbox) {
        if let Some(request) = self.flight.note_stall(psn, now) {
            self.fail(request, Status::LocalProtection, out);
        }
    }

    pub fn receive(
        &mut self,
        packet: &Packet,
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) {
        let Some(slot) = self.flight.answered_by(packet.srdeth, now) else {
            return out.dropped(DropCause::Stale, packet.count);
        };
        let arrived = match packet.opcode {
            opcode::READ_RESPONSE => self.place_response(slot, packet, memory),
            _ => match Refusal::from_code(sack::REFUSAL.get(packet.extensions)) {
                Some(Refusal::NoReceive) => return self.await_receive(slot, now, out),
                Some(refusal) => Err(refusal.status()),
                None if self.flight.piece(slot).is_read() => Err(Status::BadResponse),
                None => Ok(sack::ARRIVED.get(packet.extensions)),
            },
        };
        match arrived {
            Ok(arrived) => {
                self.advance(slot, arrived, packet.position + packet.count - 1, now, out)
            }
            Err(status) => self.fail_piece(slot, status, out),
        }
    }

    fn place_response(
        &mut self,
        slot: u16,
        packet: &Packet,
        memory: &mut impl Placement,
    ) -> Result<Bitmap, Status> {
        let piece = self.flight.piece(slot);
        let span = packet.span().filter(|_| piece.is_read()).ok_or(Status::BadResponse)?;
        let bytes = piece.extent.bytes_of(span).filter(|it| it.1 == packet.payload_length);
        let (offset, _) = bytes.ok_or(Status::BadResponse)?;
        match memory.scatter(packet.id, piece.request.id, offset) {
            Ok(()) => Ok(span.bitmap()),
            Err(Fault::Absent) => Ok(0),
            Err(_) => Err(Status::LocalProtection),
        }
    }

    /// `latest` is the position of the packet that arrived last. If that ends a try, those that
    /// are still missing were lost.
    fn advance(&mut self, slot: u16, arrived: Bitmap, latest: u32, now: Instant, out: &mut Outbox) {
        let piece = self.flight.piece(slot);
        piece.missing &= !arrived;
        let ends_try = arrived != 0 && piece.latest_try.is_some_and(|span| span.last() == latest);
        if piece.missing == 0 {
            let piece = self.flight.remove(slot);
            if self.backlog.end_piece(&piece.request, piece.extent) {
                out.end_request(self.qp, piece.request.id, Status::Success);
            }
        } else if ends_try && matches!(piece.stage, Stage::Sent(_)) {
            self.flight.send(slot, now, out);
        }
    }

    /// The peer's refusal stands for this piece, so the next try is a new one.
    fn await_receive(&mut self, slot: u16, now: Instant, out: &mut Outbox) {
        out.count(self.qp, Counter::RnrNaksReceived, 1);
        let (piece, allowed) = (self.flight.piece(slot), self.connection.rnr_retry_count);
        let before = piece.rnr_refusals;
        if before >= allowed && allowed != ENDLESS_RNR_RETRIES {
            return self.fail_piece(slot, Status::RnrRetriesExceeded, out);
        }
        piece.rnr_refusals = before.saturating_add(1);
        self.flight.renew(slot);
        self.flight.wait(slot, Stage::Held(now + patience::rnr_delay(before)));
    }

    fn fail_piece(&mut self, slot: u16, status: Status, out: &mut Outbox) {
        let request = self.flight.piece(slot).request.id;
        self.fail(request, status, out);
    }

    fn fail(&mut self, request: u32, status: Status, out: &mut Outbox) {
        self.backlog.fail(request);
        for slot in self.flight.withdraw(request) {
            let piece = self.flight.remove(slot);
            self.backlog.end_piece(&piece.request, piece.extent);
        }
        out.end_request(self.qp, request, status);
    }

    /// Sends what is due and what the windows allow. Returns when it must be called again.
    pub fn settle(
        &mut self,
        detours: &mut Detours,
        now: Instant,
        out: &mut Outbox,
    ) -> Option<Instant> {
        for request in self.unsupported.drain(..) {
            out.end_request(self.qp, request, Status::LocalOperation);
        }
        for slot in self.flight.take_due(now) {
            // It may have failed with another piece of its request.
            if self.flight.has(slot) {
                self.expire(slot, now, out);
            }
        }
        self.backlog.start(self.flight.room(), |request, extent| {
            let slot = self.flight.add(request, extent);
            match detours.choose() {
                Some(delay) => self.flight.wait(slot, Stage::Held(now + delay)),
                None => self.flight.send(slot, now, out),
            }
        });
        self.flight.deadline()
    }

    fn expire(&mut self, slot: u16, now: Instant, out: &mut Outbox) {
        let piece = self.flight.piece(slot);
        if let Stage::Sent(_) = piece.stage {
            out.count(self.qp, Counter::AckTimeouts, 1);
            if piece.timeouts >= self.connection.retry_count {
                return self.fail_piece(slot, Status::RetriesExceeded, out);
            }
            piece.timeouts += 1;
        }
        self.flight.send(slot, now, out);
    }
}
