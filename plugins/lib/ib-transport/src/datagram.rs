//! Receiving on a datagram queue pair.

use wasmnic_plugin::transport::{Action, Fault, Placement};
use wasmnic_plugin::types::{Arrival, Counter, DropCause, Instant};
use wasmnic_spec::roce::{bth, deth};

use crate::identity::Identity;
use crate::opcode::Operation;
use crate::outbox::Outbox;
use crate::packet::Packet;
use crate::timing::PAGE_WAIT;

/// The datagrams that have met an absent page. Nobody would send them again, so they are held.
#[derive(Default)]
pub struct Held {
    psns: Vec<u32>,
    until: Option<Instant>,
}

impl Held {
    /// Returns when to look again.
    pub fn settle(&mut self, qp: &Identity, now: Instant, out: &mut Outbox) -> Option<Instant> {
        if self.until.take_if(|until| *until <= now).is_some() {
            self.psns.drain(..).for_each(|psn| out.act(Action::Release((qp.number, psn))));
        }
        (!self.psns.is_empty()).then(|| *self.until.get_or_insert(now + PAGE_WAIT))
    }
}

/// What does not fit is dropped. An error is one that has failed a receive entry.
pub fn receive(
    qp: &Identity,
    packet: &Packet,
    held: &mut Option<Box<Held>>,
    memory: &mut impl Placement,
    out: &mut Outbox,
) -> Result<(), Fault> {
    let Some(Operation::Send(_, ending)) = packet.operation else {
        out.dropped(DropCause::WrongService, packet.count);
        return Ok(());
    };
    let deth = &packet.header[bth::SIZE..];
    if qp.checks_queue_key && deth::QUEUE_KEY.get(deth) != qp.connection.queue_key {
        out.count(qp, Counter::KeyViolations);
        return Ok(());
    }
    let arrival = Arrival {
        length: packet.payload_length,
        written: false,
        trailer: packet.trailer(ending),
        solicited: bth::SOLICITED.get(packet.header),
        source_qp: deth::SOURCE_QP.get(deth),
    };
    let delivered = memory.receive(packet.id, 0).and_then(|()| memory.deliver(packet.id, arrival));
    if delivered == Err(Fault::Absent) && memory.hold(packet.id) {
        held.get_or_insert_default().psns.push(packet.psn().value());
        return Ok(());
    }
    match delivered.inspect_err(|_| out.dropped(DropCause::Refused, packet.count)) {
        Err(fault @ (Fault::Length | Fault::Protection)) => Err(fault),
        _ => Ok(()),
    }
}
