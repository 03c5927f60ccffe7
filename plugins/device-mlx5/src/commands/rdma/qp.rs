//! Making, querying and destroying queue pairs.

use firmware::error::{Refusal::*, Result};
use firmware::table::{Holds, Kept};
use firmware::{bail, ensure};
use mlx5_layout::{create_qp_in, qpc, query_qp_out};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::Receives;
use wasmnic_plugin::device::receive_queues::QueueState;
use wasmnic_plugin::types::{Progress, QpState, Service};

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::objects::cqs::Cqs;
use crate::objects::memory::Memory;
use crate::objects::plain::Pds;
use crate::objects::qp::{Context, Drain, Qp, RENDEZVOUS};
use crate::objects::queues::Queues;
use crate::objects::receive_queue::{self, Kind, LOG_LEAST_STRIDE, ReceiveQueue, Reporting};
use crate::objects::streams::Streams;
use crate::ring::buffer::Buffer;
use crate::ring::record::Record;
use crate::ring::work::{Shape, WorkRing};
use crate::ring::wqe::BLOCK;

fn service(config: &Config, code: u8, is_user: bool) -> Result<Service> {
    let optional = |feature, service| config.require(feature).map(|()| service);
    match code {
        0x0 => Ok(Service::Reliable),
        0x1 => optional(Feature::Uc, Service::Unreliable),
        0x2 => Ok(Service::Datagram),
        0x3 => optional(Feature::Xrc, Service::Extended),
        0x5 => optional(Feature::Dc, Service::DynamicInitiator),
        0x7 if !is_user && config.is_infiniband => Ok(Service::SubnetManagement),
        0x8 if !is_user => Ok(Service::Management),
        0xc if !is_user => Ok(Service::Local),
        other => bail!(BadParameter, "service type {other:#x} is not supported"),
    }
}

/// The buffer that holds the receive ring, if any, and then the send ring; and their record.
fn placement<'a>(
    memory: &'a Memory,
    holds: &mut Holds,
    input: &'a [u8],
) -> Result<(Buffer<'a>, u64)> {
    let context = create_qp_in::QPC.of(input);
    let buffer = if create_qp_in::WQ_UMEM_VALID.get(input) {
        let (id, offset) =
            (create_qp_in::WQ_UMEM_ID.get(input), create_qp_in::WQ_UMEM_OFFSET.get(input));
        memory.umem(holds, id, offset)?
    } else {
        let pages = create_qp_in::PAS.onwards(input);
        Buffer::listed(pages, qpc::LOG_PAGE_SIZE.get(context), qpc::PAGE_OFFSET.get(context))
    };
    let umem = qpc::DBR_UMEM_VALID.get(context).then(|| qpc::DBR_UMEM_ID.get(context));
    Ok((buffer, memory.record(holds, umem, qpc::DBR_ADDR.get(context))?))
}

pub fn create(
    config: &Config,
    memory: &Memory,
    pds: &Pds,
    cqs: &Cqs,
    queues: &mut Queues,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    const OWN_RQ: u8 = 0;
    const SHARED_RQ: u8 = 1;
    const NO_RQ: u8 = 3;

    let (is_user, input, holds) = (command.uid().is_user(), &command.input, &mut command.holds);
    let context = create_qp_in::QPC.of(input);
    let service = service(config, qpc::ST.get(context), is_user)?;
    ensure!(!(is_user && qpc::RLKY.get(context)), BadParameter, "it asks for the kernel's rights");
    let streams =
        (service == Service::DynamicInitiator).then(|| Streams::new(context)).transpose()?;
    match qpc::OFFLOAD_TYPE.get(context) {
        0 => {}
        RENDEZVOUS if service == Service::Reliable => config.require(Feature::TagMatching)?,
        other => bail!(BadParameter, "offload {other} is not supported"),
    }
    let user_index = qpc::USER_INDEX.get(context);
    let receives = Reporting { cq: qpc::CQN_RCV.get(context).into(), user_index };
    // The driver's UMR queue pair gets its PD only when it leaves reset.
    if service != Service::Local {
        holds.add(pds, qpc::PD.get(context))?;
    }

    let (buffer, record) = placement(memory, holds, input)?;
    let rq_type =
        if service == Service::DynamicInitiator { NO_RQ } else { qpc::RQ_TYPE.get(context) };
    let own_queue = (rq_type == OWN_RQ).then(|| {
        holds.add(cqs.table(), receives.cq)?;
        own_queue(memory, &buffer, record, context, receives)
    });
    let own_queue = own_queue.transpose()?;
    let send_ring = if qpc::NO_SQ.get(context) {
        None
    } else {
        holds.add(cqs.table(), qpc::CQN_SND.get(context))?;
        let shape = Shape {
            offset: own_queue.as_ref().map_or(0, |queue| queue.ring().bytes().size()),
            log_entries: qpc::LOG_SQ_SIZE.get(context),
            log_stride: BLOCK.ilog2() as u8,
        };
        let record = match qpc::SEND_DBR_MODE.get(context) {
            0 => Some(Record::second_word(record)),
            1 => None,
            other => bail!(BadParameter, "doorbell mode {other} is not supported"),
        };
        Some(WorkRing::new(memory.pages(), &buffer, shape, record)?)
    };

    let source = match (own_queue, rq_type, service) {
        (Some(queue), ..) => {
            Receives::OwnQueue(queues.add_receiver(host, queue, Kept::default())?.0)
        }
        // Both ends of XRC name a placeholder for their shared queue.
        (_, SHARED_RQ, Service::Extended) if send_ring.is_none() => {
            // The kernel owns every domain, so only it knows who may use which.
            let is_raw = create_qp_in::WQ_UMEM_VALID.get(input);
            ensure!(!is_raw, BadParameter, "a raw command cannot name an XRC domain");
            Receives::Domain(holds.add(queues.xrc_domains(), qpc::XRCD.get(context))?.0)
        }
        (_, SHARED_RQ, Service::Extended) | (_, NO_RQ, _) => Receives::None,
        (_, SHARED_RQ, _) => {
            let rqn = holds.add(queues.receivers(), qpc::SRQN_RMPN_XRQN.get(context))?;
            holds.add(cqs.table(), receives.cq)?;
            queues.srq(rqn)?;
            Receives::SharedQueue(rqn.0)
        }
        (_, other, _) => bail!(BadParameter, "RQ type {other} is not supported"),
    };
    let mut qp = Qp::new(service, context, send_ring, source);
    streams.filter(Streams::fail_apart).inspect(|&streams| qp.extras_mut().streams = streams);
    let qpn = queues.add_sender(host, qp, command.keep_holds())?;
    command.created(qpn);
    Ok(())
}

fn own_queue(
    memory: &Memory,
    buffer: &Buffer,
    record: u64,
    context: &Context,
    to: Reporting,
) -> Result<ReceiveQueue> {
    let shape = Shape {
        offset: 0,
        log_entries: qpc::LOG_RQ_SIZE.get(context),
        log_stride: qpc::LOG_RQ_STRIDE.get(context) + LOG_LEAST_STRIDE,
    };
    let ring = receive_queue::ring(memory.pages(), buffer, shape, record)?;
    let settings = receive_queue::settings(QueueState::Stopped, qpc::PD.get(context));
    Ok(ReceiveQueue::new(ring, qpc::WQ_SIGNATURE.get(context), Kind::Own(to), settings))
}

pub fn destroy(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    queues.qp(command.object())?;
    queues.remove_sender(host, command.object())
}

pub fn query(queues: &mut Queues, host: &mut dyn Host, command: &mut Command) -> Result {
    let qpn = command.object();
    let qp = queues.qp(qpn)?;
    let state = host.qp_state(qpn.0);
    if qp.service() != Service::Local && !matches!(state, QpState::Reset | QpState::Init) {
        host.query_qp(qpn.0);
        command.await_progress(qpn);
    }
    let context = query_qp_out::QPC.of_mut(&mut command.output);
    *context = *qp.context();
    let code = match qp.extras().drain.filter(|_| state == QpState::ReadyToSend) {
        Some(Drain::Over) => 5,
        Some(Drain::Begun) => 7,
        None => state_code(state),
    };
    qpc::STATE.set(context, code);
    if let Some(ring) = qp.send_ring() {
        qpc::HW_SQ_WQEBB_COUNTER.set(context, ring.consumer());
        qpc::SW_SQ_WQEBB_COUNTER.set(context, ring.producer(host));
    }
    if let Some(rqn) = qp.own_queue() {
        let ring = queues.receivers().get(rqn)?.ring();
        qpc::HW_RQ_COUNTER.set(context, ring.consumer().into());
        qpc::SW_RQ_COUNTER.set(context, ring.producer(host).into());
    }
    Ok(())
}

/// Completes the answer to QUERY_QP.
pub fn add_progress(output: &mut [u8], progress: Progress) {
    let context = query_qp_out::QPC.of_mut(output);
    qpc::NEXT_RCV_PSN.set(context, progress.receive_psn);
    if qpc::STATE.get(context) != state_code(QpState::ReadyToReceive) {
        qpc::NEXT_SEND_PSN.set(context, progress.send_psn);
    }
}

fn state_code(state: QpState) -> u8 {
    match state {
        QpState::Reset => 0,
        QpState::Init => 1,
        QpState::ReadyToReceive => 2,
        QpState::ReadyToSend => 3,
        QpState::SendError => 4,
        QpState::Error => 6,
    }
}
