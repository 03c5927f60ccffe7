//! Carries out a connected peer's requests, each once and in order, and answers them.

use std::collections::VecDeque;

use wasmnic_plugin::transport::{Action, Fault, Placement, ReadBytes, Source};
use wasmnic_plugin::types::{Alarm, Arrival, Counter, DropCause, RemoteMemory};
use wasmnic_spec::roce::{Psn, aeth, atomic_ack_eth, bth};

use crate::identity::Identity;
use crate::opcode::{Ending, Operation, Position};
use crate::outbox::Outbox;
use crate::packet::{Packet, Syndrome};
use crate::reorder::Reorder;

const LONGEST_MESSAGE: u32 = 1 << 31;

pub struct Responder {
    expected: Psn,
    messages: u32,
    incoming: Option<Incoming>,
    /// The latest reads and atomics, which the peer may ask for again.
    served: VecDeque<Served>,
    ack_due: bool,
    /// A gap gets one NAK. Packets that were behind it get none.
    nak_sent: bool,
    failure: Option<Option<Alarm>>,
    reorder: Option<Box<Reorder>>,
}

/// A send or write of which some packets have arrived.
#[derive(Clone, Copy)]
struct Incoming {
    received: u32,
    /// For a write, where it goes and how long it is.
    target: Option<(RemoteMemory, u32)>,
}

struct Served {
    psn: Psn,
    packets: u32,
    atomic_result: Option<u64>,
    /// Until all of the response has left, the peer cannot have it, and must not ask for another
    /// in its place.
    has_left: bool,
}

impl Responder {
    pub fn new(expected: Psn) -> Self {
        let served = VecDeque::new();
        Self {
            expected,
            messages: 0,
            incoming: None,
            served,
            ack_due: false,
            nak_sent: false,
            failure: None,
            reorder: None,
        }
    }

    pub fn expected(&self) -> Psn {
        self.expected
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn fail(&mut self, alarm: Option<Alarm>) {
        self.failure.get_or_insert(alarm);
    }

    pub fn report_failure(&self, qp: &Identity, out: &mut Outbox) {
        if let Some(alarm) = self.failure {
            out.act(Action::FailResponder((qp.number, alarm)));
        }
    }

    /// The responses to reads and atomics have left, up to this PSN.
    pub fn sent(&mut self, last: Psn) {
        for served in &mut self.served {
            served.has_left |= served.psn.plus(served.packets - 1).since(last) <= 0;
        }
    }

    /// For a wrong access key, or a read whose memory went away after it was admitted.
    pub fn deny(&mut self, qp: &Identity, psn: Psn, out: &mut Outbox) {
        self.refuse(qp, psn, Fault::Access, out);
    }

    #[inline]
    pub fn receive(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        memory: &mut impl Placement,
        out: &mut Outbox,
    ) {
        if !qp.class.is_acknowledged() {
            return self.receive_unreliable(qp, packet, memory, out);
        }
        if qp.is_selective
            && self.reorder.get_or_insert_default().intercept(
                qp,
                packet,
                self.expected,
                memory,
                out,
            )
        {
            return;
        }
        let Ok(repeated) = u32::try_from(-packet.psn().since(self.expected)) else {
            if !std::mem::replace(&mut self.nak_sent, true) {
                out.count(qp, Counter::OutOfSequence);
                self.answer(qp, self.expected, Syndrome::Sequence, out);
            }
            return out.dropped(DropCause::AfterGap, packet.count);
        };
        if repeated >= packet.count {
            out.count(qp, Counter::DuplicateRequests);
            return self.repeat(qp, packet, memory, out);
        }
        self.nak_sent = false;
        let executed = match packet.operation {
            Some(Operation::Send(..) | Operation::Write(..)) => {
                let taken = self.take_payload(qp, packet, repeated, memory);
                taken.inspect(|()| self.ack_due |= bth::ACK_REQUEST.get(packet.header))
            }
            _ if self.incoming.is_some() || self.is_out_of_resources(qp) => {
                Err(Fault::InvalidRequest)
            }
            Some(operation) if operation.is_masked() => self.atomic(qp, packet, memory, out),
            _ if packet.payload_length > 0 => Err(Fault::InvalidRequest),
            Some(Operation::Read) => self.read(qp, packet, memory, out),
            Some(Operation::CompareSwap | Operation::FetchAdd) => {
                self.atomic(qp, packet, memory, out)
            }
            _ => Err(Fault::InvalidRequest),
        };
        if let Err(fault) = executed {
            out.dropped(DropCause::Refused, packet.count);
            self.refuse(qp, self.expected, fault, out);
        }
    }

    /// A message with a gap or a fault is dropped, and the next one starts afresh at any PSN.
    fn receive_unreliable(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        memory: &mut impl Placement,
        out: &mut Outbox,
    ) {
        let Some(Operation::Send(position, _) | Operation::Write(position, _)) = packet.operation
        else {
            return out.dropped(DropCause::WrongService, packet.count);
        };
        if position.begins() || packet.psn() != self.expected {
            self.incoming = None;
        }
        if self.incoming.is_none() && !position.begins() {
            return out.dropped(DropCause::AfterGap, packet.count);
        }
        if let Err(fault) = self.take_payload(qp, packet, 0, memory) {
            out.dropped(DropCause::Refused, packet.count);
            self.incoming = None;
            if matches!(fault, Fault::Length | Fault::Protection) {
                self.fail(None);
            }
        }
    }

    /// Changes nothing on a fault, so that the packet can come again after an RNR NAK. A run of
    /// middle packets may begin with some that we have: they land where they did before.
    #[inline]
    fn take_payload(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        repeated: u32,
        memory: &mut impl Placement,
    ) -> Result<(), Fault> {
        let (is_write, position, ending) = match packet.operation {
            Some(Operation::Send(position, ending)) => (false, position, ending),
            Some(Operation::Write(position, ending)) => (true, position, ending),
            _ => return Err(Fault::InvalidRequest),
        };
        let incoming = match (self.incoming, position.begins()) {
            (None, true) => {
                Incoming { received: 0, target: is_write.then(|| packet.remote_range()) }
            }
            (Some(incoming), false) if incoming.target.is_some() == is_write => incoming,
            _ => return Err(Fault::InvalidRequest),
        };
        let offset =
            incoming.received.checked_sub(repeated * qp.mtu()).ok_or(Fault::InvalidRequest)?;
        let received = offset.saturating_add(packet.payload_length);
        let total = incoming.target.map(|(_, length)| length);
        let well_sized = match position.ends() {
            true => {
                packet.payload_length <= qp.mtu() && total.is_none_or(|total| received == total)
            }
            false => {
                packet.payload_length == packet.count * qp.mtu()
                    && total.is_none_or(|total| received < total)
            }
        };
        if !well_sized || received > LONGEST_MESSAGE {
            return Err(Fault::InvalidRequest);
        }

        match incoming.target {
            None => memory.receive(packet.id, offset)?,
            Some((to, length)) => {
                let to = RemoteMemory { address: to.address.wrapping_add(offset.into()), ..to };
                memory.write(packet.id, to, length - offset, position.begins())?;
            }
        }
        if position.ends() && (!is_write || ending == Ending::Immediate) {
            let arrival = Arrival {
                length: received,
                written: is_write,
                trailer: packet.trailer(ending),
                solicited: bth::SOLICITED.get(packet.header),
                source_qp: qp.connection.remote_qp,
            };
            memory.deliver(packet.id, arrival)?;
        }
        self.incoming = (!position.ends()).then_some(Incoming { received, ..incoming });
        self.messages = self.messages.wrapping_add(position.ends().into());
        self.expected = packet.psn().plus(packet.count);
        Ok(())
    }

    fn read(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        memory: &mut impl Placement,
        out: &mut Outbox,
    ) -> Result<(), Fault> {
        let (source, length) = packet.remote_range();
        if length > LONGEST_MESSAGE {
            return Err(Fault::InvalidRequest);
        }
        memory.admit_read(packet.id, source, length, false)?;
        self.serve(qp, qp.packets_for(length), None, out);
        self.send_read_response(qp, packet, out);
        Ok(())
    }

    fn atomic(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        memory: &mut impl Placement,
        out: &mut Outbox,
    ) -> Result<(), Fault> {
        let (at, operation) = packet.atomic();
        let found = memory.atomic(packet.id, at, operation)?;
        self.serve(qp, 1, Some(found), out);
        self.send_atomic_response(qp, packet.psn(), found, out);
        Ok(())
    }

    fn is_out_of_resources(&self, qp: &Identity) -> bool {
        self.served.len() >= qp.connection.responder_depth.into()
            && self.served.front().is_some_and(|oldest| !oldest.has_left)
    }

    fn serve(&mut self, qp: &Identity, packets: u32, atomic_result: Option<u64>, out: &mut Outbox) {
        self.acknowledge(qp, out);
        if self.served.len() >= qp.connection.responder_depth.into() {
            self.served.pop_front();
        }
        self.served.push_back(Served {
            psn: self.expected,
            packets,
            atomic_result,
            has_left: false,
        });
        self.expected = self.expected.plus(packets);
        self.messages = self.messages.wrapping_add(1);
    }

    /// Answers a request again without redoing it. A repeated read or atomic that we cannot
    /// answer is a stray copy of one that the peer has completed, and is dropped.
    fn repeat(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        memory: &mut impl Placement,
        out: &mut Outbox,
    ) {
        let psn = packet.psn();
        let served = self.served.iter().rev().find_map(|served| {
            let skipped = u32::try_from(psn.since(served.psn)).ok()?;
            Some((
                served.packets.checked_sub(skipped).filter(|&left| left > 0)?,
                served.atomic_result,
            ))
        });
        match (packet.operation, served) {
            (Some(Operation::Send(..) | Operation::Write(..)), _) => self.ack_due = true,
            (Some(operation), Some((_, Some(found)))) if operation.is_atomic() => {
                self.send_atomic_response(qp, psn, found, out);
            }
            (Some(Operation::Read), Some((packets_left, None))) => {
                let (source, length) = packet.remote_range();
                if qp.packets_for(length) <= packets_left
                    && memory.admit_read(packet.id, source, length, true).is_ok()
                {
                    if !qp.is_selective {
                        out.act(Action::Withdraw((qp.number, psn.value())));
                    }
                    self.send_read_response(qp, packet, out);
                } else {
                    out.dropped(DropCause::Stale, packet.count);
                }
            }
            _ => out.dropped(DropCause::Stale, packet.count),
        }
    }

    fn refuse(&mut self, qp: &Identity, psn: Psn, fault: Fault, out: &mut Outbox) {
        // A fault that has failed a receive entry needs no alarm besides.
        let (syndrome, failure) = match fault {
            Fault::NoBuffer | Fault::Absent => (Syndrome::NotReady(qp.connection.rnr_timer), None),
            Fault::InvalidRequest => (Syndrome::InvalidRequest, Some(Some(Alarm::InvalidRequest))),
            Fault::Access => (Syndrome::Access, Some(Some(Alarm::AccessViolation))),
            Fault::Length => (Syndrome::InvalidRequest, Some(None)),
            Fault::Protection => (Syndrome::Operation, Some(None)),
        };
        self.nak_sent = true;
        self.failure = self.failure.or(failure);
        self.answer(qp, psn, syndrome, out);
    }

    pub fn settle(&mut self, qp: &Identity, out: &mut Outbox) {
        self.acknowledge(qp, out);
        if let Some(reorder) = &mut self.reorder {
            reorder.settle(qp, self.expected, out);
        }
    }

    /// Sends the acknowledgement that is due, if one is.
    fn acknowledge(&mut self, qp: &Identity, out: &mut Outbox) {
        if self.ack_due {
            self.answer(qp, self.expected.before(), Syndrome::Ack, out);
        }
    }

    fn answer(&mut self, qp: &Identity, psn: Psn, syndrome: Syndrome, out: &mut Outbox) {
        self.ack_due = false;
        out.burst(qp, Source::Response, (0, 1), |out, _| {
            out.bth(qp, Operation::Acknowledge, psn);
            syndrome.write(out.extension::<{ aeth::SIZE }>(), self.messages);
        });
    }

    fn send_atomic_response(&self, qp: &Identity, psn: Psn, found: u64, out: &mut Outbox) {
        out.burst(qp, Source::AtomicResponse, (0, 1), |out, _| {
            out.bth(qp, Operation::AtomicAcknowledge, psn);
            Syndrome::Ack.write(out.extension::<{ aeth::SIZE }>(), self.messages);
            atomic_ack_eth::ORIGINAL.set(out.extension::<{ atomic_ack_eth::SIZE }>(), found);
        });
    }

    fn send_read_response(&self, qp: &Identity, request: &Packet, out: &mut Outbox) {
        let (memory, length) = request.remote_range();
        let source = Source::ReadResponse(ReadBytes { packets: request.id, memory });
        let packets = qp.packets_for(length);
        out.burst(qp, source, (length, packets), |out, index| {
            let position = Position::of(index, packets);
            out.bth(qp, Operation::ReadResponse(position), request.psn().plus(index));
            if position != Position::Middle {
                Syndrome::Ack.write(out.extension::<{ aeth::SIZE }>(), self.messages);
            }
        });
    }
}
