//! Receiving on a datagram queue pair, which has no state to keep.

use wasmnic_plugin::transport::{Fault, Placement};
use wasmnic_plugin::types::{Arrival, Counter, DropCause};
use wasmnic_spec::roce::{bth, deth};

use crate::identity::Identity;
use crate::opcode::Operation;
use crate::outbox::Outbox;
use crate::packet::Packet;

/// What does not fit is dropped. An error is one that has failed a receive entry.
pub fn receive(
    qp: &Identity,
    packet: &Packet,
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
    match delivered.inspect_err(|_| out.dropped(DropCause::Refused, packet.count)) {
        Err(fault @ (Fault::Length | Fault::Protection)) => Err(fault),
        _ => Ok(()),
    }
}
