//! One queue pair: checks whom a packet is for, and routes events to requester and responder.

use wasmnic_plugin::transport::{Packets, Placement, Post, Sent, Stalled, Update};
use wasmnic_plugin::types::{Connection, Counter, Instant, Progress, QpState, Qpn, Service};
use wasmnic_spec::roce::{self, Psn, bth};

use crate::datagram;
use crate::opcode::Class;
use crate::outbox::Outbox;
use crate::packet::Packet;
use crate::requester::Requester;
use crate::responder::Responder;

const FULL_MEMBER: u16 = 0x8000;
const MANAGEMENT_QUEUE_KEY: u32 = 0x8001_0000;

/// What both halves need to know.
pub struct Identity {
    pub number: Qpn,
    /// The number that datagrams give as their source.
    pub wire_number: Qpn,
    pub class: Class,
    pub connection: Connection,
}

impl Identity {
    fn new(update: &Update) -> Self {
        let (number, mut connection) = (update.qp, update.connection);
        let mut wire_number = number;
        if update.service == Service::Management {
            (wire_number, connection.queue_key) = (roce::MANAGEMENT_QP, MANAGEMENT_QUEUE_KEY);
        }
        Self { number, wire_number, class: Class::of(update.service), connection }
    }

    pub fn mtu(&self) -> u32 {
        self.connection.mtu.into()
    }

    /// An empty message takes one too.
    pub fn packets_for(&self, length: u32) -> u32 {
        length.div_ceil(self.mtu()).max(1)
    }

    fn shares_partition(&self, key: u16) -> bool {
        let own = self.connection.partition_key;
        (own ^ key) & !FULL_MEMBER == 0 && (own | key) & FULL_MEMBER != 0
    }
}

pub struct QueuePair {
    identity: Identity,
    /// From `ready-to-send` on.
    requester: Option<Requester>,
    responder: Responder,
    pub touched: bool,
    pub alarm: Option<Instant>,
}

pub fn is_active(state: QpState) -> bool {
    matches!(state, QpState::ReadyToReceive | QpState::ReadyToSend | QpState::SendError)
}

impl QueuePair {
    pub fn new(update: &Update) -> Self {
        let responder = Responder::new(Psn::new(update.connection.receive_psn));
        Self {
            identity: Identity::new(update),
            requester: None,
            responder,
            touched: false,
            alarm: None,
        }
    }

    pub fn update(&mut self, update: &Update) {
        self.identity = Identity::new(update);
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

    pub fn post(&mut self, post: &Post) {
        if let Some(requester) = &mut self.requester {
            requester.post(&self.identity, post);
        }
    }

    pub fn sent(&mut self, sent: &Sent) {
        if let Some(requester) = &mut self.requester {
            requester.sent(&self.identity, Psn::new(sent.psn));
        }
    }

    pub fn stalled(&mut self, stalled: &Stalled, out: &mut Outbox) {
        let psn = Psn::new(stalled.psn);
        if stalled.response {
            self.responder.stalled(&self.identity, psn, out);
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
        let broken = self.responder.has_failed()
            || (qp.class.is_acknowledged()
                && self.requester.as_ref().is_some_and(Requester::has_failed));
        if broken || !qp.class.owns(opcode) || bth::VERSION.get(header) != 0 {
            return;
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
            if let Some(requester) = &mut self.requester {
                requester.receive(qp, &packet, memory, now, out);
            }
        } else if qp.class == Class::Datagram {
            if datagram::receive(qp, &packet, memory, out).is_err() {
                self.responder.fail(None);
            }
        } else {
            self.responder.receive(qp, &packet, memory, out);
        }
    }

    /// Acts on all that the step's events have brought, and returns when to look again.
    pub fn settle(&mut self, now: Instant, out: &mut Outbox) -> Option<Instant> {
        let qp = &self.identity;
        self.responder.acknowledge(qp, out);
        let deadline = self.requester.as_mut().and_then(|requester| requester.settle(qp, now, out));
        self.responder.report_failure(qp, out);
        deadline
    }
}
