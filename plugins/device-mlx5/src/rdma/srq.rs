//! Shared receive queues: the ordinary kind, which mlx5 calls an RMP, and XRC's.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::receive_queues::QueueState;

use crate::command::Command;
use crate::devx;
use crate::error::{Refusal::*, Result, bail, ensure};
use crate::layout::*;
use crate::nic::Nic;
use crate::number::Rqn;
use crate::queue::completion::Reporting;
use crate::queue::receive::{self, Kind, LOG_LEAST_STRIDE, ReceiveQueue, Shared};
use crate::queue::ring::{Buffer, Shape};

const READY: u8 = 1;

pub fn find(nic: &mut Nic, rqn: Rqn) -> Result<&mut Shared> {
    match &mut nic.receive_queues.get_mut(rqn)?.kind {
        Kind::Shared(shared) => Ok(shared),
        _ => bail!(BadResource, "{rqn} is not shared"),
    }
}

pub fn create_rmp(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const LINKED_LIST: u8 = 0;
    const CYCLIC: u8 = 1;
    let context = create_rmp_in::CTX.onwards(&command.input);
    check_state(context)?;
    let has_header = !rmpc::BASIC_CYCLIC_RCV_WQE.get(context);
    let context = rmpc::WQ.onwards(context);
    let next = match wq::WQ_TYPE.get(context) {
        LINKED_LIST if has_header => Some(0),
        LINKED_LIST => bail!(BadParameter, "a list needs entries with links"),
        CYCLIC => None,
        other => bail!(BadParameter, "ring type {other} is not supported"),
    };
    let (buffer, record) = devx::work_queue(nic, &mut command.holds, context)?;
    let pd = command.holds.add(&nic.pds, wq::PD.get(context))?;
    let queue = ReceiveQueue {
        ring: receive::ring(&nic.ring_pages, &buffer, Shape::of_work_queue(context), record)?,
        has_header,
        kind: Kind::Shared(Shared { next, limit: wq::LWM.get(context), xrc: None }),
        settings: receive::settings(QueueState::Ready, pd.0),
    };
    let rqn = receive::add(nic, host, queue)?;
    command.created_with(&mut nic.receive_queues, rqn, create_rmp_in::CTX)
}

pub fn create_xrc(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let context = create_xrc_srq_in::XRC_SRQ_CONTEXT_ENTRY.of(&command.input);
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
        kind: Kind::Shared(Shared { next: Some(0), limit: xrc_srqc::LWM.get(context), xrc }),
        settings: receive::settings(QueueState::Ready, pd.0),
    };
    queue.settings.xrc_domain = Some(holds.add(&nic.xrcds, xrc_srqc::XRCD.get(context))?.0);
    let rqn = receive::add(nic, host, queue)?;
    command.created_with(&mut nic.receive_queues, rqn, create_xrc_srq_in::XRC_SRQ_CONTEXT_ENTRY)
}

/// Checks that a number is of the kind of shared queue that a command is for.
fn named(nic: &mut Nic, command: &Command, is_xrc: bool) -> Result<Rqn> {
    let rqn = command.object();
    ensure!(find(nic, rqn)?.xrc.is_some() == is_xrc, BadResource, "{rqn} is of the other kind");
    Ok(rqn)
}

pub fn destroy(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = command.object();
    find(nic, rqn)?;
    receive::remove(nic, host, rqn)
}

pub fn modify_rmp(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(nic, command, false)?;
    let context = modify_rmp_in::CTX.of(&command.input);
    check_state(context)?;
    if rmp_bitmask::LWM.get(modify_rmp_in::BITMASK.of(&command.input)) {
        find(nic, rqn)?.limit = wq::LWM.get(rmpc::WQ.of(context));
    }
    Ok(())
}

fn check_state(context: &[u8]) -> Result {
    ensure!(rmpc::STATE.get(context) <= READY, BadParameter, "an RMP is always ready");
    Ok(())
}

pub fn arm_xrc(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(nic, command, true)?;
    find(nic, rqn)?.limit = arm_xrc_srq_in::LWM.get(&command.input);
    Ok(())
}

pub fn query_rmp(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(nic, command, false)?;
    let context = query_rmp_out::RMP_CONTEXT.of_mut(&mut command.output);
    context.copy_from_slice(nic.receive_queues.context(rqn)?);
    rmpc::STATE.set(context, READY);
    let context = rmpc::WQ.of_mut(context);
    nic.receive_queues.get(rqn)?.ring.describe(host, context);
    wq::LWM.set(context, find(nic, rqn)?.limit);
    Ok(())
}

pub fn query_xrc(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(nic, command, true)?;
    let context = query_xrc_srq_out::XRC_SRQ_CONTEXT_ENTRY.of_mut(&mut command.output);
    context.copy_from_slice(nic.receive_queues.context(rqn)?);
    xrc_srqc::LWM.set(context, find(nic, rqn)?.limit);
    Ok(())
}
