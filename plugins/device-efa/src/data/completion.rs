//! The emulator's results into CQEs.

use efa_layout::work_status::{self, LOCAL_ERROR_INVALID_AH, LOCAL_ERROR_UNREACH_REMOTE};
use efa_layout::{cdesc_common, op_type, queue_type, rx_cdesc, rx_cdesc_ex, rx_cdesc_rdma_write};
use wasmnic_plugin::device::{Completion, Host, MessageDone, Origin, ReceiveFailed, RequestDone};
use wasmnic_plugin::types::{Status, Trailer};

use crate::base::identity::Gid;
use crate::base::number::{Cqn, NO_AH, Qpn};
use crate::base::status;
use crate::objects::Function;
use crate::objects::cq::Cqe;

pub fn write(function: &mut Function, host: &mut dyn Host, completions: &[Completion]) {
    let mut touched = Vec::new();
    for completion in completions {
        let made = match completion {
            Completion::Request(done) => of_request(function, done),
            Completion::Message(done) => of_message(function, done),
            Completion::ReceiveFailed(failed) => of_failed_receive(function, failed),
            Completion::Frame(_)
            | Completion::Unused(_)
            | Completion::Tagged(_)
            | Completion::Mismatch(_) => None,
        };
        if let Some((number, entry)) = made
            && function.cqs.get_mut(number).is_ok_and(|cq| cq.stage(&entry))
        {
            touched.push(number);
        }
    }
    for number in touched {
        function.cqs.get_mut(number).into_iter().for_each(|cq| cq.flush(host, number));
        function.announce(host, number);
    }
}

fn begin(qp: u32, queue_type: u8, request_id: u16, op_type: u8, status: u8) -> Cqe {
    let mut entry = Cqe::default();
    cdesc_common::QP_NUM.set(&mut entry, qp);
    cdesc_common::Q_TYPE.set(&mut entry, queue_type);
    cdesc_common::REQ_ID.set(&mut entry, request_id);
    cdesc_common::OP_TYPE.set(&mut entry, op_type);
    cdesc_common::STATUS.set(&mut entry, status);
    entry
}

fn of_request(function: &mut Function, done: &RequestDone) -> Option<(Cqn, Cqe)> {
    let qp = function.qps.get_mut(Qpn(done.qp)).ok()?;
    let send = qp.started.take(done.tag)?;
    let ah = send.ah.and_then(|ah| function.ahs.get_mut(qp.pd, ah).ok());
    let has_answered = ah.as_ref().is_some_and(|ah| ah.has_answered);
    let status = match done.status {
        Status::LocalOperation if send.ah.is_none() => LOCAL_ERROR_INVALID_AH,
        Status::RetriesExceeded if !has_answered => LOCAL_ERROR_UNREACH_REMOTE,
        other => status::of_work(other),
    };
    if let Some(ah) = ah {
        ah.has_answered |= qp.is_reliable() && status::is_an_answer(status);
    }

    let (stats, has_succeeded) = (&mut function.stats, status == work_status::OK);
    stats.unanswered += u64::from(done.status == Status::RetriesExceeded);
    let work = match send.op_type {
        op_type::RDMA_READ => &mut stats.reads,
        op_type::RDMA_WRITE => &mut stats.writes,
        _ => &mut stats.sends,
    };
    work.count(has_succeeded, done.length);
    let entry = begin(done.qp, queue_type::SEND, send.request_id, send.op_type, status);
    (send.is_signalled || !has_succeeded).then_some((qp.send_cq, entry))
}

fn of_message(function: &mut Function, done: &MessageDone) -> Option<(Cqn, Cqe)> {
    let (qp, arrival) = (function.qps.get(Qpn(done.qp)).ok()?, done.arrival);
    let op_type = if arrival.written { op_type::RDMA_WRITE } else { op_type::SEND };
    let mut entry = begin(done.qp, queue_type::RECV, done.tag as u16, op_type, work_status::OK);
    let Origin::Roce(origin) = done.origin else { return None };
    let sender = Gid(origin.sender);
    let ah = function.ahs.find(qp.pd, sender);
    rx_cdesc::AH.set(&mut entry, ah.unwrap_or(NO_AH).0);
    rx_cdesc::SRC_QP_NUM.set(&mut entry, arrival.source_qp);
    rx_cdesc::LENGTH.set(&mut entry, arrival.length);
    if let Trailer::Immediate(value) = arrival.trailer {
        cdesc_common::HAS_IMM.set(&mut entry, true);
        rx_cdesc::IMM.set(&mut entry, value);
    }
    let extension = rx_cdesc_ex::SRC_ADDR.of_mut(&mut entry);
    if arrival.written {
        rx_cdesc_rdma_write::LENGTH_HI.set(extension, arrival.length >> rx_cdesc::LENGTH.width());
    } else if ah.is_none() && function.cqs.get(qp.receive_cq).ok()?.names_strangers {
        *extension = sender.address().octets();
    }
    function.stats.receives.count(true, if arrival.written { 0 } else { arrival.length });
    Some((qp.receive_cq, entry))
}

fn of_failed_receive(function: &Function, failed: &ReceiveFailed) -> Option<(Cqn, Cqe)> {
    let (qp, status) = (function.qps.get(Qpn(failed.queue)).ok()?, status::of_work(failed.status));
    let mut entry = begin(failed.queue, queue_type::RECV, failed.tag as u16, op_type::SEND, status);
    rx_cdesc::AH.set(&mut entry, NO_AH.0);
    Some((qp.receive_cq, entry))
}
