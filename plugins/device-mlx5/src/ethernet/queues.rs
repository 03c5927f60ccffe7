//! Ethernet send and receive queues, and the TIS that puts a send queue in a transport domain.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::Settings;
use wasmnic_plugin::device::receive_queues::QueueState;
use wasmnic_plugin::types::{QpState, Service};

use crate::command::Command;
use crate::devx;
use crate::error::{Refusal::*, Result, bail, ensure, granted};
use crate::layout::*;
use crate::nic::Nic;
use crate::number::{Qpn, Rqn, Tisn};
use crate::queue::completion::Reporting;
use crate::queue::receive::{self, Kind, ReceiveQueue};
use crate::queue::ring::{Record, Shape, WorkRing};
use crate::queue::wqe::BLOCK;
use crate::rdma::qp::{self, Qp};

const RESET: u8 = 0;
const READY: u8 = 1;
const ERROR: u8 = 3;

const CYCLIC: u8 = 1;

pub fn create_tis(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let domain = tisc::TRANSPORT_DOMAIN.get(create_tis_in::CTX.of(&command.input));
    let tisn = nic.tises.insert(command.holds.add(&nic.transport_domains, domain)?)?;
    command.created_with(&mut nic.tises, tisn, create_tis_in::CTX)
}

/// It changes a priority, and the port treats all priorities alike.
pub fn modify_tis(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let kept = nic.tises.context_mut(command.object())?;
    if modify_tis_bitmask::PRIO.get(modify_tis_in::BITMASK.of(&command.input)) {
        tisc::PRIO.copy(modify_tis_in::CTX.of(&command.input), kept);
    }
    Ok(())
}

pub fn destroy_tis(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.tises.remove(command.object()).map(|_| ())
}

/// The state that a command asks for. Only a reset leads out of the error state.
fn next_state(current: u8, wanted: u8) -> Result<u8> {
    match (current, wanted) {
        (ERROR, READY) => bail!(BadResourceState, "the queue is in error"),
        (_, RESET | READY | ERROR) => Ok(wanted),
        _ => bail!(BadParameter, "unknown state {wanted}"),
    }
}

pub fn create_sq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let context = create_sq_in::CTX.onwards(&command.input);
    let work_queue = sqc::WQ.onwards(context);
    let (holds, shape) = (&mut command.holds, Shape::of_work_queue(work_queue));
    let (buffer, record) = devx::work_queue(nic, holds, work_queue)?;
    ensure!(1 << shape.log_stride == BLOCK, BadParameter, "its blocks are not of 64 bytes");
    let reporting = Reporting {
        cq: holds.add(&nic.cqs.table, sqc::CQN.get(context))?,
        user_index: sqc::USER_INDEX.get(context),
    };
    let ring = WorkRing::new(&nic.ring_pages, &buffer, shape, Record::second_word(record))?;
    let sq = Qp { send_ring: Some(ring), ..Qp::new(Service::Ethernet, reporting) };
    let settings = Settings {
        protection_domain: holds.add(&nic.pds, wq::PD.get(work_queue))?.0,
        loopback_domain: match sqc::TIS_LST_SZ.get(context) {
            // mlx5e's control queues send nothing, and have no TIS.
            0 => 0,
            _ => nic.tises.get(Tisn(sqc::TIS_NUM_0.get(context)))?.0,
        },
        ..sq.settings()
    };
    let sqn = qp::add(nic, host, sq)?;
    host.configure_qp(sqn.0, settings);
    command.created_with(&mut nic.qps, sqn, create_sq_in::CTX)
}

fn find_sq(nic: &mut Nic, sqn: Qpn) -> Result<&mut WorkRing> {
    match nic.qps.get_mut(sqn)? {
        Qp { service: Service::Ethernet, send_ring: Some(ring), .. } => Ok(ring),
        _ => bail!(BadResource, "{sqn} is no SQ"),
    }
}

fn sq_state(host: &mut dyn Host, sqn: Qpn) -> u8 {
    match host.qp_state(sqn.0) {
        QpState::ReadyToSend => READY,
        QpState::SendError | QpState::Error => ERROR,
        _ => RESET,
    }
}

pub fn modify_sq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let sqn = command.object();
    let ring = find_sq(nic, sqn)?;
    let wanted = sqc::STATE.get(modify_sq_in::CTX.of(&command.input));
    let state = match next_state(sq_state(host, sqn), wanted)? {
        READY => QpState::ReadyToSend,
        ERROR => QpState::Error,
        _ => {
            ring.consumer = 0;
            QpState::Reset
        }
    };
    host.set_qp_state(sqn.0, state);
    Ok(())
}

pub fn query_sq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let sqn = command.object();
    let context = query_sq_out::SQ_CONTEXT.of_mut(&mut command.output);
    find_sq(nic, sqn)?;
    context.copy_from_slice(nic.qps.context(sqn)?);
    sqc::STATE.set(context, sq_state(host, sqn));
    find_sq(nic, sqn)?.describe(host, sqc::WQ.of_mut(context));
    Ok(())
}

pub fn destroy_sq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let sqn = command.object();
    find_sq(nic, sqn)?;
    host.destroy_qp(sqn.0);
    nic.qps.remove(sqn).map(|_| ())
}

pub fn create_rq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let context = create_rq_in::CTX.onwards(&command.input);
    let work_queue = rqc::WQ.onwards(context);
    let plain = rqc::MEM_RQ_TYPE.get(context) == 0 && wq::WQ_TYPE.get(work_queue) == CYCLIC;
    ensure!(plain, BadParameter, "an RQ needs a cyclic ring of its own");
    ensure!(!rqc::SCATTER_FCS.get(context), BadParameter, "frames have no FCS to scatter");
    // mlx5e's drop queue has no PD.
    if command.uid().is_user() {
        command.holds.add(&nic.pds, wq::PD.get(work_queue))?;
    }
    let (buffer, record) = devx::work_queue(nic, &mut command.holds, work_queue)?;
    let mut queue = ReceiveQueue {
        ring: receive::ring(&nic.ring_pages, &buffer, Shape::of_work_queue(work_queue), record)?,
        has_header: wq::WQ_SIGNATURE.get(work_queue),
        kind: Kind::Ethernet(Reporting {
            cq: command.holds.add(&nic.cqs.table, rqc::CQN.get(context))?,
            user_index: rqc::USER_INDEX.get(context),
        }),
        settings: receive::settings(QueueState::Stopped, wq::PD.get(work_queue)),
    };
    queue.settings.counter_set = rqc::COUNTER_SET_ID.get(context).into();
    queue.settings.strip_vlan = !rqc::VSD.get(context);
    let rqn = receive::add(nic, host, queue)?;
    command.created_with(&mut nic.receive_queues, rqn, create_rq_in::CTX)
}

pub fn find_rq(nic: &mut Nic, rqn: Rqn) -> Result<&mut ReceiveQueue> {
    let queue = nic.receive_queues.get_mut(rqn)?;
    ensure!(matches!(queue.kind, Kind::Ethernet(_)), BadResource, "{rqn} is no RQ");
    Ok(queue)
}

fn rq_state(queue: &ReceiveQueue) -> u8 {
    match queue.settings.state {
        QueueState::Stopped => RESET,
        QueueState::Ready => READY,
        QueueState::Error => ERROR,
    }
}

pub fn modify_rq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = command.object();
    let queue = find_rq(nic, rqn)?;
    let context = modify_rq_in::CTX.of(&command.input);
    queue.settings.state = match next_state(rq_state(queue), rqc::STATE.get(context))? {
        READY => QueueState::Ready,
        ERROR => QueueState::Error,
        _ => {
            queue.ring.consumer = 0;
            QueueState::Stopped
        }
    };
    let selected = modify_rq_in::MODIFY_BITMASK.of(&command.input);
    if modify_rq_in_modify_bitmask::VSD.get(selected) {
        queue.settings.strip_vlan = !rqc::VSD.get(context);
    }
    if modify_rq_in_modify_bitmask::RQ_COUNTER_SET_ID.get(selected) {
        queue.settings.counter_set = rqc::COUNTER_SET_ID.get(context).into();
    }
    granted(host.put_receive_queue(rqn.0, queue.settings))
}

pub fn query_rq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = command.object();
    find_rq(nic, rqn)?;
    let queue = nic.receive_queues.get(rqn)?;
    let context = query_rq_out::RQ_CONTEXT.of_mut(&mut command.output);
    context.copy_from_slice(nic.receive_queues.context(rqn)?);
    rqc::STATE.set(context, rq_state(queue));
    rqc::VSD.set(context, !queue.settings.strip_vlan);
    rqc::COUNTER_SET_ID.set(context, queue.settings.counter_set as u8);
    queue.ring.describe(host, rqc::WQ.of_mut(context));
    Ok(())
}

pub fn destroy_rq(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    find_rq(nic, command.object())?;
    receive::remove(nic, host, command.object())
}
