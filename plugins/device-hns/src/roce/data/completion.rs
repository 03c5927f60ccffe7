//! Turns the emulator's completions into CQEs.

use hns_layout::cqe;
use wasmnic_plugin::device::{MessageDone, Network, Origin, ReceiveFailed, RequestDone};
use wasmnic_plugin::types::{Status, Trailer};
use wasmnic_spec::inet::vlan_tag;

use super::send::Tag;
use crate::base::number::{Cqn, Qpn, Receiver};
use crate::roce::objects::queues::Queues;
use crate::roce::ring::cq::Cqe;

const WRITE_WITH_IMMEDIATE: u8 = 0;
const SEND: u8 = 1;
const SEND_WITH_IMMEDIATE: u8 = 2;
const SEND_WITH_INVALIDATE: u8 = 3;

/// A CQE, and what goes with it. A queue pair that is gone gets none.
pub struct Report {
    pub qpn: Qpn,
    pub cqn: Cqn,
    pub cqe: Cqe,
    pub is_solicited: bool,
}

#[inline]
pub fn request(queues: &Queues, done: &RequestDone) -> Option<Report> {
    let (qpn, tag) = (Qpn(done.qp), Tag::from(done.tag));
    let mut report = begin(qpn, queues.qps.get(qpn).ok()?.send_cq()?, tag.index, done.status);
    cqe::OPCODE.set(&mut report.cqe, tag.opcode);
    cqe::BYTE_CNT.set(&mut report.cqe, done.length);
    Some(report)
}

#[inline]
pub fn message(queues: &Queues, done: &MessageDone) -> Option<Report> {
    let MessageDone { arrival, origin: Origin::Roce(origin), .. } = done else { return None };
    let mut report = receive(queues, Qpn(done.qp), done.queue, done.tag, Status::Success)?;
    report.is_solicited = arrival.solicited;
    let (opcode, immediate) = match arrival.trailer {
        Trailer::None => (SEND, 0),
        Trailer::Immediate(value) if arrival.written => (WRITE_WITH_IMMEDIATE, value),
        Trailer::Immediate(value) => (SEND_WITH_IMMEDIATE, value),
        Trailer::Invalidate(key) => (SEND_WITH_INVALIDATE, key),
    };
    let entry = &mut report.cqe;
    cqe::OPCODE.set(entry, opcode);
    cqe::RKEY_IMMTDATA.set(entry, immediate);
    cqe::BYTE_CNT.set(entry, arrival.length);

    if queues.qps.get(report.qpn).ok()?.is_datagram() {
        let network = match origin.network {
            Network::Grh => 0,
            Network::Ipv4 => 1,
            Network::Ipv6 => 2,
        };
        cqe::PORT_TYPE.set(entry, network);
        cqe::GRH.set(entry, true);
        cqe::RMT_QPN.set(entry, arrival.source_qp);
        if let Some(tag) = origin.vlan.map(u16::to_be_bytes) {
            cqe::VID_VLD.set(entry, true);
            cqe::VID.set(entry, vlan_tag::ID.get(&tag));
            cqe::SL.set(entry, vlan_tag::PRIORITY.get(&tag));
        }
    }
    Some(report)
}

pub fn failed_receive(queues: &Queues, done: &ReceiveFailed) -> Option<Report> {
    receive(queues, Qpn(done.qp?), done.queue, done.tag, done.status)
}

#[inline]
fn receive(queues: &Queues, qpn: Qpn, queue: u32, tag: u32, status: Status) -> Option<Report> {
    let xrc_cq = || match Receiver::from(queue) {
        Receiver::Shared(srqn) => queues.srqs.get(srqn).ok()?.xrc_cq,
        _ => None,
    };
    let own_cq = queues.qps.get(qpn).ok()?.receive_cq();
    let mut report = begin(qpn, own_cq.or_else(xrc_cq)?, tag as u16, status);
    cqe::S_R.set(&mut report.cqe, true);
    cqe::OPCODE.set(&mut report.cqe, SEND);
    if own_cq.is_none() {
        cqe::XRC_SRQN.set(&mut report.cqe, queue);
    }
    Some(report)
}

#[inline]
fn begin(qpn: Qpn, cqn: Cqn, index: u16, status: Status) -> Report {
    let mut entry = [0; cqe::SIZE];
    cqe::LCL_QPN.set(&mut entry, qpn.0);
    cqe::WQE_IDX.set(&mut entry, index);
    cqe::STATUS.set(&mut entry, code(status));
    Report { qpn, cqn, cqe: entry, is_solicited: status != Status::Success }
}

#[inline]
fn code(status: Status) -> u8 {
    match status {
        Status::Success => 0x00,
        Status::LocalLength => 0x01,
        Status::LocalOperation => 0x02,
        Status::LocalProtection => 0x04,
        Status::Flushed => 0x05,
        Status::BindFailed => 0x06,
        Status::BadResponse => 0x10,
        Status::LocalAccess => 0x11,
        Status::RemoteInvalidRequest | Status::NoRecipient => 0x12,
        Status::RemoteAccess => 0x13,
        Status::RemoteOperation => 0x14,
        Status::RetriesExceeded => 0x15,
        Status::RnrRetriesExceeded => 0x16,
    }
}
