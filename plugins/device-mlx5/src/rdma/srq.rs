//! Shared receive queues: the ordinary kind, which mlx5 calls an RMP, and XRC's.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::receive_queues::QueueState;

use crate::command::Command;
use crate::config::Feature;
use crate::devx;
use crate::error::{Refusal::*, Result, bail, ensure};
use crate::layout::*;
use crate::nic::Nic;
use crate::number::Rqn;
use crate::queue::completion::Reporting;
use crate::queue::receive::{self, Kind, LOG_LEAST_STRIDE, ReceiveQueue, Shared};
use crate::queue::ring::{Buffer, Shape};

pub fn find(nic: &mut Nic, rqn: Rqn) -> Result<&mut Shared> {
    match &mut nic.receive_queues.get_mut(rqn)?.kind {
        Kind::Shared(shared) => Ok(shared),
        _ => bail!(BadResource, "{rqn} is not shared"),
    }
}

pub fn create_rmp(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let context = rmpc::WQ.onwards(create_rmp_in::CTX.onwards(&command.input));
    let (buffer, record) = devx::work_queue(nic, &mut command.holds, context)?;
    let pd = command.holds.add(&nic.pds, wq::PD.get(context))?;
    let queue = ReceiveQueue {
        ring: receive::ring(&nic.ring_pages, &buffer, Shape::of_work_queue(context), record)?,
        has_header: true,
        kind: Kind::Shared(Shared { limit: wq::LWM.get(context), ..Shared::default() }),
        settings: receive::settings(QueueState::Ready, pd.0),
    };
    let rqn = receive::add(nic, host, queue)?;
    command.created_in(&mut nic.receive_queues, rqn)
}

pub fn create_xrc(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let context = create_xrc_srq_in::XRC_SRQ_CONTEXT_ENTRY.of(&command.input);
    nic.config.require(Feature::Xrc)?;
    let is_raw = create_xrc_srq_in::XRC_SRQ_UMEM_VALID.get(&command.input);
    ensure!(!is_raw, BadParameter, "a raw command cannot name an XRC domain");
    let (pages, holds) = (create_xrc_srq_in::PAS.onwards(&command.input), &mut command.holds);
    let buffer = Buffer::listed(
        pages,
        xrc_srqc::LOG_PAGE_SIZE.get(context),
        xrc_srqc::PAGE_OFFSET.get(context),
    );
    let shape = Shape {
        offset: 0,
        log_entries: xrc_srqc::LOG_XRC_SRQ_SIZE.get(context),
        log_stride: xrc_srqc::LOG_RQ_STRIDE.get(context) + LOG_LEAST_STRIDE,
    };
    let xrc = Some(Reporting {
        cq: holds.add(&nic.cqs.table, xrc_srqc::CQN.get(context))?,
        user_index: xrc_srqc::USER_INDEX.get(context),
    });
    let pd = holds.add(&nic.pds, xrc_srqc::PD.get(context))?;
    let mut queue = ReceiveQueue {
        ring: receive::ring(&nic.ring_pages, &buffer, shape, xrc_srqc::DBR_ADDR.get(context))?,
        has_header: true,
        kind: Kind::Shared(Shared { limit: xrc_srqc::LWM.get(context), xrc, ..Shared::default() }),
        settings: receive::settings(QueueState::Ready, pd.0),
    };
    queue.settings.xrc_domain = Some(holds.add(&nic.xrcds, xrc_srqc::XRCD.get(context))?.0);
    let rqn = receive::add(nic, host, queue)?;
    command.created_in(&mut nic.receive_queues, rqn)
}

pub fn destroy(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = command.object();
    find(nic, rqn)?;
    receive::remove(nic, host, rqn)
}

pub fn modify_rmp(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let shared = find(nic, command.object())?;
    if rmp_bitmask::LWM.get(modify_rmp_in::BITMASK.of(&command.input)) {
        shared.limit = wq::LWM.get(rmpc::WQ.of(modify_rmp_in::CTX.of(&command.input)));
    }
    Ok(())
}

pub fn arm_xrc(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    find(nic, command.object())?.limit = arm_xrc_srq_in::LWM.get(&command.input);
    Ok(())
}

pub fn query_rmp(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    const READY: u8 = 1;
    let limit = find(nic, command.object())?.limit;
    let queue = nic.receive_queues.get(command.object())?;
    let context = query_rmp_out::RMP_CONTEXT.of_mut(&mut command.output);
    rmpc::STATE.set(context, READY);
    let context = rmpc::WQ.of_mut(context);
    queue.ring.describe(context);
    wq::LWM.set(context, limit);
    wq::PD.set(context, queue.settings.protection_domain);
    Ok(())
}

pub fn query_xrc(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let limit = find(nic, command.object())?.limit;
    let ReceiveQueue { ring, settings, .. } = nic.receive_queues.get(command.object())?;
    let context = query_xrc_srq_out::XRC_SRQ_CONTEXT_ENTRY.of_mut(&mut command.output);
    xrc_srqc::LWM.set(context, limit);
    xrc_srqc::LOG_XRC_SRQ_SIZE.set(context, ring.log_entries());
    xrc_srqc::LOG_RQ_STRIDE.set(context, ring.log_stride - LOG_LEAST_STRIDE);
    xrc_srqc::PD.set(context, settings.protection_domain);
    xrc_srqc::XRCD.set(context, settings.xrc_domain.unwrap_or(0));
    Ok(())
}
