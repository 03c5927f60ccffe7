//! Ethernet send queues, and the TIS that puts one in a transport domain.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::*;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::QpState;

use super::state::{ERROR, READY, RESET, next_state};
use crate::base::command::Command;
use crate::base::number::{Qpn, Tisn};
use crate::objects::cqs::Cqs;
use crate::objects::memory::Memory;
use crate::objects::plain::{Pds, Tises, TransportDomains};
use crate::objects::qp::Qp;
use crate::objects::queues::Queues;
use crate::objects::rates::{Rates, Shaping};
use crate::objects::receive_queue::Reporting;
use crate::ring::record::Record;
use crate::ring::work::{Shape, WorkRing};
use crate::ring::wqe::BLOCK;

pub fn create_tis(
    transport_domains: &TransportDomains,
    tises: &mut Tises,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let domain = tisc::TRANSPORT_DOMAIN.get(create_tis_in::CTX.of(&command.input));
    let domain = command.holds.add(transport_domains, domain)?;
    let tisn = tises.insert(domain, command.keep(create_tis_in::CTX))?;
    command.created(tisn);
    Ok(())
}

/// It changes a priority that is only reported: a frame has its own.
pub fn modify_tis(tises: &mut Tises, _: &mut dyn Host, command: &mut Command) -> Result {
    let kept = tises.context_mut(command.object())?;
    if modify_tis_bitmask::PRIO.get(modify_tis_in::BITMASK.of(&command.input)) {
        tisc::PRIO.copy(modify_tis_in::CTX.of(&command.input), kept);
    }
    Ok(())
}

pub fn query_tis(tises: &Tises, _: &mut dyn Host, command: &mut Command) -> Result {
    let context = tises.context(command.object())?;
    query_tis_out::TIS_CONTEXT.of_mut(&mut command.output).copy_from_slice(context);
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "the table of commands lends each part")]
pub fn create(
    memory: &Memory,
    pds: &Pds,
    cqs: &Cqs,
    tises: &Tises,
    rates: &Rates,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let context = create_sq_in::CTX.onwards(&command.input);
    let work_queue = sqc::WQ.onwards(context);
    let edits_keys = sqc::REG_UMR.get(context);
    ensure!(
        !(edits_keys && command.uid().is_user()),
        BadParameter,
        "only the kernel's SQs edit keys"
    );
    let (holds, shape) = (&mut command.holds, Shape::of_work_queue(work_queue));
    let (buffer, record) = memory.work_queue(holds, work_queue)?;
    ensure!(1 << shape.log_stride == BLOCK, BadParameter, "its blocks are not of 64 bytes");
    let reporting = Reporting {
        cq: holds.add(cqs.table(), sqc::CQN.get(context))?,
        user_index: sqc::USER_INDEX.get(context),
    };
    let ring = WorkRing::new(memory.pages(), &buffer, shape, Some(Record::second_word(record)))?;
    let mut sq = Qp::ethernet(ring, reporting, holds.add(pds, wq::PD.get(work_queue))?, edits_keys);
    // mlx5e's control queues send nothing, and have no TIS.
    if sqc::TIS_LST_SZ.get(context) > 0 {
        sq.extras_mut().loopback_domain = tises.get(Tisn(sqc::TIS_NUM_0.get(context)))?.0;
    }
    let shaping = shaping(rates, Shaping::default(), &[u8::MAX; sq_bitmask::SIZE], context)?;
    let sqn = queues.add_sender(host, sq, command.keep(create_sq_in::CTX))?;
    let sq = queues.sender_mut(sqn)?;
    sq.configure(host, sqn);
    sq.shape(host, sqn, shaping)?;
    command.created(sqn);
    Ok(())
}

fn shaping(
    rates: &Rates,
    mut shaping: Shaping,
    selected: &[u8],
    context: &[u8],
) -> Result<Shaping> {
    if sq_bitmask::PACKET_PACING_RATE_LIMIT_INDEX.get(selected) {
        shaping.bits_per_second = rates.pace(sqc::PACKET_PACING_RATE_LIMIT_INDEX.get(context))?;
    }
    if sq_bitmask::QOS_QUEUE_GROUP_ID.get(selected) {
        shaping.request_leaf = rates.leaf(sqc::QOS_QUEUE_GROUP_ID.get(context).into())?;
    }
    Ok(shaping)
}

fn state(host: &mut dyn Host, sqn: Qpn) -> u8 {
    match host.qp_state(sqn.0) {
        QpState::ReadyToSend => READY,
        QpState::SendError | QpState::Error => ERROR,
        _ => RESET,
    }
}

pub fn modify(
    rates: &Rates,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let sqn = command.object();
    queues.sq(sqn)?;
    let (context, sq) = (modify_sq_in::CTX.of(&command.input), queues.sender_mut(sqn)?);
    let next = next_state(state(host, sqn), sqc::STATE.get(context))?;
    let selected = modify_sq_in::MODIFY_BITMASK.of(&command.input);
    sq.shape(host, sqn, shaping(rates, sq.extras().shaping, selected, context)?)?;
    match next {
        READY => host.set_qp_state(sqn.0, QpState::ReadyToSend),
        ERROR => host.set_qp_state(sqn.0, QpState::Error),
        _ => queues.reset_sender(host, sqn)?,
    }
    Ok(())
}

pub fn query(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let sqn = command.object();
    let context = query_sq_out::SQ_CONTEXT.of_mut(&mut command.output);
    queues.sq(sqn)?;
    context.copy_from_slice(queues.senders().context(sqn)?);
    sqc::STATE.set(context, state(host, sqn));
    queues.sq(sqn)?.describe(host, sqc::WQ.of_mut(context));
    Ok(())
}

pub fn destroy(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let sqn = command.object();
    queues.sq(sqn)?;
    queues.remove_sender(host, sqn)
}
