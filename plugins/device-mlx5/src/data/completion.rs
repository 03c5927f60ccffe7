//! Turns the emulator's completions into CQEs.

use firmware::error::Result;
use firmware::fault::Faults;
use mlx5_layout::{cqe64, err_cqe, infiniband_cqe, striding_cqe};
use wasmnic_plugin::device::receive_queues::Strides;
use wasmnic_plugin::device::tags::TagDone;
use wasmnic_plugin::device::{
    Completion, FrameDone, Host, InfinibandOrigin, MessageDone, Network, Origin, ReceiveFailed,
    RequestDone, RoceOrigin, Unused,
};
use wasmnic_plugin::types::{QpState, Service, Status, Trailer};
use wasmnic_spec::infiniband::DEFAULT_PARTITION;

use super::{events, frame, mismatch, tags};
use crate::base::number::{Cqn, Qpn, Rqn};
use crate::objects::counter_set::CounterSets;
use crate::objects::cqs::Cqs;
use crate::objects::eqs::Eqs;
use crate::objects::keys::Keys;
use crate::objects::port::Port;
use crate::objects::qp::Qp;
use crate::objects::queues::Queues;
use crate::objects::receive_queue::Kind;
use crate::ring::cq::Cqe;
use crate::ring::wqe::Tag;

const REQUESTER: u8 = 0;
const WRITE_WITH_IMMEDIATE: u8 = 1;
const SEND: u8 = 2;
const SEND_WITH_IMMEDIATE: u8 = 3;
const SEND_WITH_INVALIDATE: u8 = 4;
const REQUESTER_ERROR: u8 = 13;
const RESPONDER_ERROR: u8 = 14;

pub fn report(
    (port, queues, keys): (&Port, &mut Queues, &mut Keys),
    cqs: &mut Cqs,
    eqs: &mut Eqs,
    counter_sets: &mut CounterSets,
    faults: &Faults,
    host: &mut dyn Host,
    completions: &[Completion],
) {
    let now = host.now();
    for completion in completions {
        let mut cqe = [0; cqe64::SIZE];
        cqe64::TIMESTAMP.set(&mut cqe, now);
        let (qp, encoded) = match completion {
            Completion::Request(done) => {
                if !matches!(done.status, Status::Success | Status::Flushed) {
                    fail_stream(queues, host, done);
                }
                (Some(done.qp), request(queues, counter_sets, done, &mut cqe))
            }
            Completion::Message(done) => (Some(done.qp), message(port, queues, done, &mut cqe)),
            Completion::Frame(done) => (None, frame(queues, done, &mut cqe)),
            Completion::Unused(done) => (None, filler(queues, done, &mut cqe)),
            Completion::ReceiveFailed(done) => {
                (done.qp, failed_receive(queues, counter_sets, done, &mut cqe))
            }
            Completion::Tagged(done) => (Some(done.qp), tagged(queues, done, &mut cqe)),
            Completion::Mismatch(it) => {
                match mismatch::report(queues, keys, host, it, &mut cqe).transpose() {
                    Some(encoded) => (Some(it.qp), encoded),
                    None => continue,
                }
            }
        };
        // The kernel follows a CQE's queue number unchecked, so a destroyed queue gets none.
        let Ok(cqn) = encoded else { continue };
        faults.on_completion(host, qp, &mut cqe);
        let urgent = cqe64::SOLICITED.get(&cqe) || cqe64::OPCODE.get(&cqe) >= REQUESTER_ERROR;
        if !cqs.push(host, eqs, cqn, cqe, urgent)
            && let Some(qp) = qp
        {
            events::fail(queues, eqs, host, Qpn(qp));
        }
    }
    cqs.flush(host, eqs);
}

#[cold]
fn fail_stream(queues: &mut Queues, host: &mut dyn Host, done: &RequestDone) {
    let qp = queues.sender_mut(Qpn(done.qp)).ok().filter(|qp| qp.extras().streams.fail_apart());
    let Some(qp) = qp else { return };
    qp.pause(host, Qpn(done.qp));
    if !qp.extras_mut().streams.fail(Tag::from(done.tag).stream) {
        host.set_qp_state(done.qp, QpState::Error);
    } else if qp.extras().drain.is_none() {
        host.go_on(done.qp);
    }
}

fn request(
    queues: &Queues,
    counter_sets: &mut CounterSets,
    done: &RequestDone,
    cqe: &mut Cqe,
) -> Result<Cqn> {
    let qp = queues.senders().get(Qpn(done.qp))?;
    let tag = Tag::from(done.tag);
    cqe64::SRQN.set(cqe, qp.sends().identity(None));
    cqe64::QPN.set(cqe, done.qp);
    cqe64::WQE_OPCODE.set(cqe, tag.opcode);
    cqe64::WQE_COUNTER.set(cqe, tag.counter);
    if done.status == Status::Success {
        cqe64::OPCODE.set(cqe, REQUESTER);
        cqe64::BYTE_CNT.set(cqe, done.length);
    } else {
        mark_failed(cqe, REQUESTER_ERROR, done.status);
        if let Ok(counts) = counter_sets.get_mut(qp.counter_set()) {
            counts.request_failed(done.status);
        }
    }
    Ok(qp.sends().cq)
}

fn mark_message(cqe: &mut Cqe, length: u32, trailer: Trailer, solicited: bool) {
    let (opcode, immediate) = match trailer {
        Trailer::None => (SEND, 0),
        Trailer::Immediate(value) => (SEND_WITH_IMMEDIATE, value),
        Trailer::Invalidate(key) => (SEND_WITH_INVALIDATE, key),
    };
    cqe64::OPCODE.set(cqe, opcode);
    cqe64::IMMEDIATE.set(cqe, immediate);
    cqe64::BYTE_CNT.set(cqe, length);
    cqe64::SOLICITED.set(cqe, solicited);
}

fn tagged(queues: &Queues, done: &TagDone, cqe: &mut Cqe) -> Result<Cqn> {
    let cqn = address_receive(queues, Some(Qpn(done.qp)), Rqn(done.queue), 0, cqe)?;
    mark_message(cqe, done.length, done.trailer, done.solicited);
    tags::mark_matched(cqe, done);
    Ok(cqn)
}

fn message(port: &Port, queues: &Queues, done: &MessageDone, cqe: &mut Cqe) -> Result<Cqn> {
    let MessageDone { arrival, origin, .. } = done;
    mark_message(cqe, arrival.length, arrival.trailer, arrival.solicited);
    if arrival.written {
        cqe64::OPCODE.set(cqe, WRITE_WITH_IMMEDIATE);
    }
    if queues.receivers().get(Rqn(done.queue))?.has_tags() {
        tags::mark_unmatched(cqe, done.is_unexpected);
    }

    let service = queues.senders().get(Qpn(done.qp))?.service();
    let is_datagram =
        matches!(service, Service::Datagram | Service::Management | Service::SubnetManagement);
    if is_datagram || service == Service::DynamicTarget {
        cqe64::RQPN.set(cqe, arrival.source_qp);
    }
    let partition_key = match origin {
        Origin::Roce(origin) => {
            is_datagram.then(|| describe_roce(origin, cqe));
            DEFAULT_PARTITION
        }
        Origin::Infiniband(origin) => {
            describe_infiniband(port, origin, cqe);
            cqe64::GRH.set(cqe, (is_datagram && origin.has_grh).into());
            origin.partition_key
        }
    };
    if service == Service::Management {
        cqe64::IMMEDIATE.set(cqe, partition_key.into());
    }
    address_receive(queues, Some(Qpn(done.qp)), Rqn(done.queue), done.tag, cqe)
}

fn describe_roce(origin: &RoceOrigin, cqe: &mut Cqe) {
    let l3_type = match origin.network {
        Network::Grh => 0,
        Network::Ipv6 => 1,
        Network::Ipv4 => 2,
    };
    cqe64::GRH.set(cqe, 1);
    cqe64::ROCE_L3_TYPE.set(cqe, l3_type);
    frame::mark_vlan(cqe, origin.vlan);
}

fn describe_infiniband(port: &Port, origin: &InfinibandOrigin, cqe: &mut Cqe) {
    let path_bits = port.subnet().map_or(0, |subnet| subnet.path_bits(origin.destination_lid));
    infiniband_cqe::ML_PATH.set(cqe, path_bits as u8);
    infiniband_cqe::SLID.set(cqe, origin.source_lid);
    infiniband_cqe::SL.set(cqe, origin.service_level);
}

fn frame(queues: &Queues, done: &FrameDone, cqe: &mut Cqe) -> Result<Cqn> {
    let (cqn, strides) = address_frame(queues, Rqn(done.queue), done.tag, cqe)?;
    frame::describe(done, cqe);
    if let Some(strides) = strides {
        frame::locate(done.place, strides, cqe);
    }
    Ok(cqn)
}

fn filler(queues: &Queues, done: &Unused, cqe: &mut Cqe) -> Result<Cqn> {
    let (cqn, strides) = address_frame(queues, Rqn(done.queue), done.tag, cqe)?;
    striding_cqe::FILLER.set(cqe, true);
    if let Some(strides) = strides {
        frame::locate(done.place, strides, cqe);
    }
    Ok(cqn)
}

fn address_frame<'a>(
    queues: &'a Queues,
    rqn: Rqn,
    tag: u32,
    cqe: &mut Cqe,
) -> Result<(Cqn, Option<&'a Strides>)> {
    cqe64::OPCODE.set(cqe, SEND);
    Ok((address_receive(queues, None, rqn, tag, cqe)?, queues.receivers().get(rqn)?.strides()))
}

fn failed_receive(
    queues: &Queues,
    counter_sets: &mut CounterSets,
    done: &ReceiveFailed,
    cqe: &mut Cqe,
) -> Result<Cqn> {
    let (qpn, rqn) = (done.qp.map(Qpn), Rqn(done.queue));
    mark_failed(cqe, RESPONDER_ERROR, done.status);
    cqe64::QPN.set(cqe, rqn.0);
    let counter_set = match qpn {
        Some(qpn) => queues.senders().get(qpn)?.counter_set(),
        None => queues.receivers().get(rqn)?.settings().counter_set.into(),
    };
    if let Ok(counts) = counter_sets.get_mut(counter_set) {
        counts.receive_failed(done.status);
    }
    address_receive(queues, qpn, rqn, done.tag, cqe)
}

/// Says whose receive entry a CQE is about, and finds the CQ for it.
fn address_receive(
    queues: &Queues,
    qpn: Option<Qpn>,
    rqn: Rqn,
    tag: u32,
    cqe: &mut Cqe,
) -> Result<Cqn> {
    let queue = queues.receivers().get(rqn)?;
    let reporting = match (queue.kind(), qpn) {
        (Kind::Shared(shared), Some(qpn)) => {
            shared.reporting().map_or_else(|| queues.senders().get(qpn).map(Qp::receives), Ok)?
        }
        (Kind::Own(reporting) | Kind::Ethernet(reporting), _) => *reporting,
        (Kind::Shared(_), None) => unreachable!("only queue pairs take from a shared queue"),
    };
    let shared = matches!(queue.kind(), Kind::Shared(_)).then_some(rqn);
    cqe64::SRQN.set(cqe, reporting.identity(shared));
    match queue.strides() {
        Some(_) => cqe64::WQE_ID.set(cqe, tag as u16),
        None => cqe64::WQE_COUNTER.set(cqe, tag as u16),
    }
    if let Some(qpn) = qpn {
        cqe64::QPN.set(cqe, qpn.0);
    }
    Ok(reporting.cq)
}

/// The vendor's codes are not published. These are the commonest in users' reports, or else 0.
fn mark_failed(cqe: &mut Cqe, opcode: u8, status: Status) {
    let by_side =
        |requester, responder| if opcode == REQUESTER_ERROR { requester } else { responder };
    let (syndrome, vendor_code) = match status {
        Status::Success => (0x00, 0),
        Status::LocalLength => (0x01, by_side(0x69, 0xd7)),
        Status::LocalOperation => (0x02, 0x68),
        Status::LocalProtection => (0x04, by_side(0x51, 0x33)),
        Status::Flushed => (0x05, 0xf9),
        Status::BindFailed => (0x06, 0x78),
        Status::BadResponse => (0x10, 0),
        Status::LocalAccess => (0x11, 0),
        Status::RemoteInvalidRequest | Status::NoRecipient => (0x12, 0x8a),
        Status::RemoteAccess => (0x13, 0x88),
        Status::RemoteOperation => (0x14, 0x89),
        Status::RetriesExceeded => (0x15, 0x81),
        Status::RnrRetriesExceeded => (0x16, 0x87),
    };
    cqe64::OPCODE.set(cqe, opcode);
    cqe64::TIMESTAMP.set(cqe, 0);
    err_cqe::SYNDROME.set(cqe, syndrome);
    err_cqe::VENDOR_ERR_SYND.set(cqe, vendor_code);
}
