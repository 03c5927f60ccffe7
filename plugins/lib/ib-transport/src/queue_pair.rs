//! One queue pair: checks whom a packet is for, and routes events to requester and responder.

use wasmnic_plugin::transport::{Packets, Placement, Post, Sent, Stalled, Update};
use wasmnic_plugin::types::{Counter, DropCause, Instant, Progress, QpState};
use wasmnic_spec::roce::{self, Psn, bth, dceth, gap};

use crate::datagram;
use crate::identity::{Identity, Session};
use crate::opcode::Class;
use crate::outbox::Outbox;
use crate::packet::Packet;
use crate::requester::sending::Requester;
use crate::responder::Responder;

/// A session that is older by more than this is from an emulator that has been restarted.
const PACKET_LIFETIME: Instant = 10_000_000_000;

pub struct QueuePair {
    identity: Identity,
    /// From `ready-to-send` on.
    requester: Option<Requester>,
    responder: Responder,
    held: Option<Box<datagram::Held>>,
    pub touched: bool,
    pub alarm: Option<Instant>,
}

pub fn is_active(state: QpState) -> bool {
    matches!(state, QpState::ReadyToReceive | QpState::ReadyToSend | QpState::SendError)
}

impl QueuePair {
    pub fn new(update: &Update, is_selective: bool) -> Self {
        let responder = Responder::new(Psn::new(update.connection.receive_psn));
        Self {
            identity: Identity::new(update, is_selective, Session::default()),
            requester: None,
            responder,
            held: None,
            touched: false,
            alarm: None,
        }
    }

    pub fn update(&mut self, update: &Update) {
        self.identity = Identity::new(update, self.identity.is_selective, self.identity.session);
        let first_psn = match (update.state, &self.requester) {
            (QpState::ReadyToSend, None) => Psn::new(update.connection.send_psn),
            (QpState::SendError, Some(requester)) => requester.next_psn(),
            _ => return,
        };
        self.requester = Some(Requester::new(first_psn));
    }

    pub fn progress(&self) -> Progress {
        let send_psn = self.requester.as_ref().map(|requester| requester.next_psn().value());
        Progress {
            send_psn: send_psn.unwrap_or(self.identity.connection.send_psn),
            receive_psn: self.responder.expected().value(),
        }
    }

    pub fn post(&mut self, post: &Post, now: Instant) {
        if let Some(requester) = &mut self.requester {
            if self.identity.class == Class::Dynamic && requester.is_idle() {
                let id = now.max(self.identity.session.id + 1);
                self.identity.session = Session { id, first: requester.next_psn() };
            }
            requester.post(&self.identity, post);
        }
    }

    pub fn sent(&mut self, sent: &Sent) {
        if sent.response {
            self.responder.sent(Psn::new(sent.psn));
        } else if let Some(requester) = &mut self.requester {
            requester.sent(&self.identity, Psn::new(sent.psn), sent.at);
        }
    }

    pub fn stalled(&mut self, stalled: &Stalled, out: &mut Outbox) {
        let psn = Psn::new(stalled.psn);
        if stalled.response {
            self.responder.deny(&self.identity, psn, out);
        } else if let Some(requester) = &mut self.requester {
            requester.stalled(psn);
        }
    }

    #[inline]
    pub fn receive(
        &mut self,
        packets: &Packets,
        header: &[u8],
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) {
        let (qp, opcode) = (&self.identity, bth::OPCODE.get(header));
        if opcode == roce::GAP_OPCODE && qp.is_selective && qp.class.is_acknowledged() {
            let (first, packets) = (bth::PSN.get(header), gap::PACKETS.get(&header[bth::SIZE..]));
            if let Some(requester) = &mut self.requester {
                requester.gap_reported(qp, Psn::new(first), packets, out);
            }
            return;
        }
        let broken = self.responder.has_failed()
            || (qp.class.is_acknowledged()
                && self.requester.as_ref().is_some_and(Requester::has_failed));
        if broken {
            return out.dropped(DropCause::NoQueuePair, packets.count.into());
        }
        if !qp.class.owns(opcode) || bth::VERSION.get(header) != 0 {
            return out.dropped(DropCause::WrongService, packets.count.into());
        }
        if !qp.shares_partition(bth::PARTITION_KEY.get(header)) {
            return out.count(qp, Counter::KeyViolations);
        }
        let operation = qp.class.decode(opcode);
        let class_header = operation.map_or(0, |operation| qp.class.header_length(operation));
        let packet = Packet {
            id: packets.id,
            count: packets.count.into(),
            payload_length: packets.payload_length,
            operation,
            header,
            extensions: &header[bth::SIZE + class_header..],
        };
        if operation.is_some_and(|operation| operation.is_response()) {
            match &mut self.requester {
                Some(requester) => requester.receive(qp, &packet, memory, now, out),
                None => out.dropped(DropCause::Stale, packet.count),
            }
        } else if qp.class == Class::Datagram {
            if datagram::receive(qp, &packet, &mut self.held, memory, out).is_err() {
                self.responder.fail(None);
            }
        } else if qp.class != Class::Dynamic || self.admit_initiator(&packet, out) {
            self.responder.receive(&self.identity, &packet, memory, out);
        }
    }

    fn admit_initiator(&mut self, packet: &Packet, out: &mut Outbox) -> bool {
        let qp = &mut self.identity;
        let Some(header) = packet.operation.map(|_| &packet.header[bth::SIZE..]) else {
            out.dropped(DropCause::WrongService, packet.count);
            return false;
        };
        let (id, first) = (dceth::SESSION.get(header), Psn::new(dceth::BASE_PSN.get(header)));
        if id != qp.session.id {
            if id < qp.session.id && qp.session.id - id < PACKET_LIFETIME {
                out.dropped(DropCause::Stale, packet.count);
                return false;
            }
            self.responder.settle(qp, out);
            (qp.session, self.responder) = (Session { id, first }, Responder::new(first));
        }
        let has_key = dceth::ACCESS_KEY.get(header) == qp.connection.access_key;
        if !has_key {
            out.dropped(DropCause::Refused, packet.count);
            self.responder.deny(qp, self.responder.expected(), out);
        }
        has_key
    }

    /// Acts on all that the step's events have brought, and returns when to look again.
    pub fn settle(
        &mut self,
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) -> Option<Instant> {
        let qp = &self.identity;
        self.responder.settle(qp, out);
        let deadline =
            self.requester.as_mut().and_then(|requester| requester.settle(qp, memory, now, out));
        self.responder.report_failure(qp, out);
        // A datagram's requester has no timer.
        deadline.or(self.held.as_mut().and_then(|held| held.settle(qp, now, out)))
    }
}
