//! Shared receive queues: the ordinary kind, which mlx5 calls an RMP, and XRC's.

use firmware::error::{Refusal::*, Result};
use firmware::table::Holds;
use firmware::{bail, ensure};
use mlx5_layout::*;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::receive_queues::QueueState;

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::base::limits;
use crate::base::number::Rqn;
use crate::objects::cqs::Cqs;
use crate::objects::memory::Memory;
use crate::objects::plain::Pds;
use crate::objects::queues::Queues;
use crate::objects::receive_queue::{
    self, Flavour, Kind, LOG_LEAST_STRIDE, ReceiveQueue, Reporting, Shared, TagList,
};
use crate::ring::buffer::Buffer;
use crate::ring::work::Shape;

const READY: u8 = 1;

pub fn create_rmp(
    memory: &Memory,
    pds: &Pds,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let context = create_rmp_in::CTX.onwards(&command.input);
    check_state(context)?;
    let has_header = !rmpc::BASIC_CYCLIC_RCV_WQE.get(context);
    let queue = shared(
        memory,
        pds,
        &mut command.holds,
        rmpc::WQ.onwards(context),
        has_header,
        Flavour::Plain,
    )?;
    let rqn = queues.add_receiver(host, queue, command.keep(create_rmp_in::CTX))?;
    command.created(rqn);
    Ok(())
}

pub fn create_tagged(
    config: &Config,
    memory: &Memory,
    pds: &Pds,
    cqs: &Cqs,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    const TAG_MATCHING: u8 = 1;
    config.require(Feature::TagMatching)?;
    let (context, holds) = (create_xrq_in::XRQ_CONTEXT.onwards(&command.input), &mut command.holds);
    ensure!(
        xrqc::TOPOLOGY.get(context) == TAG_MATCHING,
        BadParameter,
        "an XRQ is for tag matching"
    );
    let list = xrqc::TAG_MATCHING_TOPOLOGY_CONTEXT.of(context);
    let log_size = tag_matching_topology_context::LOG_MATCHING_LIST_SZ.get(list);
    ensure!(log_size <= limits::LOG_TAGS, LimitExceeded, "2^{log_size} tags");
    let cq = holds.add(cqs.table(), xrqc::CQN.get(context))?;
    let reporting = Reporting { cq, user_index: xrqc::USER_INDEX.get(context) };
    let next = tag_matching_topology_context::APPEND_NEXT_INDEX.get(list);
    let flavour = Flavour::Tagged(reporting, TagList { log_size, next });
    let queue = shared(memory, pds, holds, xrqc::WQ.onwards(context), true, flavour)?;
    let rqn = queues.add_receiver(host, queue, command.keep(create_xrq_in::XRQ_CONTEXT))?;
    command.created(rqn);
    Ok(())
}

fn shared(
    memory: &Memory,
    pds: &Pds,
    holds: &mut Holds,
    context: &[u8],
    has_header: bool,
    flavour: Flavour,
) -> Result<ReceiveQueue> {
    const LINKED_LIST: u8 = 0;
    const CYCLIC: u8 = 1;
    let is_list = match wq::WQ_TYPE.get(context) {
        LINKED_LIST if has_header => true,
        LINKED_LIST => bail!(BadParameter, "a list needs entries with links"),
        CYCLIC => false,
        other => bail!(BadParameter, "ring type {other} is not supported"),
    };
    let (buffer, record) = memory.work_queue(holds, context)?;
    let pd = holds.add(pds, wq::PD.get(context))?;
    let ring = receive_queue::ring(memory.pages(), &buffer, Shape::of_work_queue(context), record)?;
    let kind = Kind::Shared(Shared::new(wq::LWM.get(context), flavour));
    let settings = receive_queue::settings(QueueState::Ready, pd.0);
    Ok(ReceiveQueue::new(ring, has_header, kind, settings).linked(is_list))
}

pub fn create_xrc(
    memory: &Memory,
    pds: &Pds,
    cqs: &Cqs,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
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
    let xrc = Flavour::Xrc(Reporting {
        cq: holds.add(cqs.table(), xrc_srqc::CQN.get(context))?,
        user_index: xrc_srqc::USER_INDEX.get(context),
    });
    let pd = holds.add(pds, xrc_srqc::PD.get(context))?;
    let ring =
        receive_queue::ring(memory.pages(), &buffer, shape, xrc_srqc::DBR_ADDR.get(context))?;
    let kind = Kind::Shared(Shared::new(xrc_srqc::LWM.get(context), xrc));
    let mut settings = receive_queue::settings(QueueState::Ready, pd.0);
    settings.xrc_domain = Some(holds.add(queues.xrc_domains(), xrc_srqc::XRCD.get(context))?.0);
    let kept = command.keep(create_xrc_srq_in::XRC_SRQ_CONTEXT_ENTRY);
    let queue = ReceiveQueue::new(ring, true, kind, settings).linked(true);
    command.created(queues.add_receiver(host, queue, kept)?);
    Ok(())
}

/// Checks that a number is of the kind of shared queue that a command is for.
fn named(queues: &mut Queues, command: &Command, fits: fn(&Flavour) -> bool) -> Result<Rqn> {
    let rqn = command.object();
    ensure!(fits(&queues.srq(rqn)?.flavour), BadResource, "{rqn} is of another kind");
    Ok(rqn)
}

pub fn destroy(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = command.object();
    queues.srq(rqn)?;
    queues.remove_receiver(host, rqn)
}

pub fn modify_rmp(queues: &mut Queues, _: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(queues, command, |it| matches!(it, Flavour::Plain))?;
    let context = modify_rmp_in::CTX.of(&command.input);
    check_state(context)?;
    if rmp_bitmask::LWM.get(modify_rmp_in::BITMASK.of(&command.input)) {
        queues.srq(rqn)?.arm(wq::LWM.get(rmpc::WQ.of(context)));
    }
    Ok(())
}

fn check_state(context: &[u8]) -> Result {
    ensure!(rmpc::STATE.get(context) <= READY, BadParameter, "an RMP is always ready");
    Ok(())
}

pub fn arm_xrc(queues: &mut Queues, _: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(queues, command, |it| matches!(it, Flavour::Xrc(_)))?;
    queues.srq(rqn)?.arm(arm_xrc_srq_in::LWM.get(&command.input));
    Ok(())
}

pub fn query_rmp(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(queues, command, |it| matches!(it, Flavour::Plain))?;
    let context = query_rmp_out::RMP_CONTEXT.of_mut(&mut command.output);
    context.copy_from_slice(queues.receivers().context(rqn)?);
    rmpc::STATE.set(context, READY);
    let context = rmpc::WQ.of_mut(context);
    queues.receivers().get(rqn)?.ring().describe(host, context);
    wq::LWM.set(context, queues.srq(rqn)?.limit());
    Ok(())
}

pub fn query_xrc(queues: &mut Queues, _: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(queues, command, |it| matches!(it, Flavour::Xrc(_)))?;
    let context = query_xrc_srq_out::XRC_SRQ_CONTEXT_ENTRY.of_mut(&mut command.output);
    context.copy_from_slice(queues.receivers().context(rqn)?);
    xrc_srqc::LWM.set(context, queues.srq(rqn)?.limit());
    Ok(())
}

pub fn arm_tagged(queues: &mut Queues, _: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = named(queues, command, |it| matches!(it, Flavour::Tagged(..)))?;
    queues.srq(rqn)?.arm(arm_rq_in::LWM.get(&command.input));
    Ok(())
}

pub fn query_tagged(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let rqn = command.object();
    let shared = queues.srq(rqn)?;
    let (limit, &Flavour::Tagged(_, TagList { next, .. })) = (shared.limit(), &shared.flavour)
    else {
        bail!(BadResource, "{rqn} is of another kind");
    };
    let context = create_xrq_in::XRQ_CONTEXT.of_mut(&mut command.output);
    context.copy_from_slice(queues.receivers().context(rqn)?);
    let list = xrqc::TAG_MATCHING_TOPOLOGY_CONTEXT.of_mut(context);
    tag_matching_topology_context::APPEND_NEXT_INDEX.set(list, next);
    tag_matching_topology_context::HW_PHASE_CNT.set(list, host.sync_tags(rqn.0, None));
    queues.receivers().get(rqn)?.ring().describe(host, xrqc::WQ.of_mut(context));
    wq::LWM.set(xrqc::WQ.of_mut(context), limit);
    Ok(())
}
