//! Queue pairs: their making, their events, and how their context looks to the emulator.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::Access;
use wasmnic_plugin::device::queue_pairs::{Path, Receives, Settings};
use wasmnic_plugin::device::receive_queues::QueueState;
use wasmnic_plugin::types::{Alarm, Connection, Progress, QpState, Service};

use super::{multicast, srq};
use crate::command::Command;
use crate::config::Feature;
use crate::devx::{self, InUmem};
use crate::error::{Refusal::*, Result, bail, ensure, granted};
use crate::layout::{ads, create_qp_in, qpc, query_qp_out, wqe_ctrl_seg};
use crate::limits;
use crate::nic::Nic;
use crate::number::{CounterSetId, Qpn, Rqn};
use crate::port::vport::DEFAULT_PARTITION;
use crate::queue::completion::Reporting;
use crate::queue::eq::{Event, QpEvent};
use crate::queue::receive::{self, Kind, LOG_LEAST_STRIDE, ReceiveQueue};
use crate::queue::ring::{Buffer, Record, Shape, WorkRing};
use crate::queue::wqe::BLOCK;
use crate::table::Holds;

pub type Context = [u8; qpc::SIZE];

/// The MTU codes from 256 to 4096 bytes.
pub const MTUS: std::ops::RangeInclusive<u8> = 1..=5;

/// Anything that sends. To the emulator an Ethernet send queue is a queue pair too.
pub struct Qp {
    pub service: Service,
    pub send_ring: Option<WorkRing>,
    pub sends: Reporting,
    pub receives: Reporting,
    pub source: Receives,
    /// The state in it is stale: the emulator owns that.
    pub context: Box<Context>,
    /// Resolved on the way to RTR, since the GID table may change later.
    pub path: Option<Box<Path>>,
    /// The start of the WQE that was last written whole to a BlueFlame register.
    pub control_copy: Option<[u8; wqe_ctrl_seg::SIZE]>,
}

impl Qp {
    /// With no rings.
    pub fn new(service: Service, reporting: Reporting) -> Self {
        Self {
            service,
            send_ring: None,
            sends: reporting,
            receives: reporting,
            source: Receives::None,
            context: Box::new([0; qpc::SIZE]),
            path: None,
            control_copy: None,
        }
    }

    pub fn queue_key(&self) -> u32 {
        qpc::Q_KEY.get(&*self.context)
    }

    pub fn counter_set(&self) -> CounterSetId {
        CounterSetId(qpc::COUNTER_SET_ID.get(&*self.context).into())
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.service, Service::Reliable | Service::Unreliable | Service::Extended)
    }

    pub fn settings(&self) -> Settings {
        let context = &*self.context;
        let mut access = Access::empty();
        access.set(Access::REMOTE_READ, qpc::RRE.get(context));
        access.set(Access::REMOTE_WRITE, qpc::RWE.get(context));
        access.set(Access::REMOTE_ATOMIC, qpc::RAE.get(context));
        Settings {
            protection_domain: qpc::PD.get(context),
            access,
            receives: self.source,
            counter_set: self.counter_set().0,
            loopback_domain: 0,
            deaf_to_itself: qpc::BLOCK_LB_MC.get(context),
            longest_message: 1
                << match qpc::LOG_MSG_MAX.get(context) {
                    0 => limits::LOG_MESSAGE_SIZE,
                    given => given.min(limits::LOG_MESSAGE_SIZE),
                },
            path: self.path.as_deref().copied(),
            connection: Connection {
                remote_qp: qpc::REMOTE_QPN.get(context),
                mtu: 128 << qpc::MTU.get(context).clamp(*MTUS.start(), *MTUS.end()),
                send_psn: qpc::NEXT_SEND_PSN.get(context),
                receive_psn: qpc::NEXT_RCV_PSN.get(context),
                initiator_depth: 1 << qpc::LOG_SRA_MAX.get(context),
                responder_depth: 1 << qpc::LOG_RRA_MAX.get(context),
                ack_timeout: ads::ACK_TIMEOUT.get(qpc::PRIMARY_ADDRESS_PATH.of(context)),
                retry_count: qpc::RETRY_COUNT.get(context),
                rnr_retry_count: qpc::RNR_RETRY.get(context),
                rnr_timer: qpc::MIN_RNR_NAK.get(context),
                partition_key: DEFAULT_PARTITION,
                queue_key: self.queue_key(),
                access_key: qpc::DC_ACCESS_KEY.get(context),
            },
        }
    }
}

/// Finds a queue pair that mlx5 calls one too.
pub fn find(nic: &mut Nic, qpn: Qpn) -> Result<&mut Qp> {
    let qp = nic.qps.get_mut(qpn)?;
    let is_other = matches!(qp.service, Service::Ethernet | Service::DynamicTarget);
    ensure!(!is_other, BadResource, "{qpn} is an SQ or a DCT");
    Ok(qp)
}

pub fn add(nic: &mut Nic, host: &mut dyn Host, qp: Qp) -> Result<Qpn> {
    nic.qps.insert_with(|qpn| {
        granted(host.create_qp(qpn.0, qp.service))?;
        Ok(qp)
    })
}

fn service(nic: &Nic, code: u8, is_user: bool) -> Result<Service> {
    let optional = |feature, service| nic.config.require(feature).map(|()| service);
    match code {
        0x0 => Ok(Service::Reliable),
        0x1 => optional(Feature::Uc, Service::Unreliable),
        0x2 => Ok(Service::Datagram),
        0x3 => optional(Feature::Xrc, Service::Extended),
        0x5 => optional(Feature::Dc, Service::DynamicInitiator),
        0x8 if !is_user => Ok(Service::Management),
        0xc if !is_user => Ok(Service::Local),
        other => bail!(BadParameter, "service type {other:#x} is not supported"),
    }
}

/// The buffer that holds the receive ring, if any, and then the send ring; and their record.
fn memory<'a>(nic: &'a Nic, holds: &mut Holds, input: &'a [u8]) -> Result<(Buffer<'a>, u64)> {
    let context = create_qp_in::QPC.of(input);
    let buffer = if create_qp_in::WQ_UMEM_VALID.get(input) {
        let (id, offset) =
            (create_qp_in::WQ_UMEM_ID.get(input), create_qp_in::WQ_UMEM_OFFSET.get(input));
        InUmem { id, offset }.buffer(nic, holds)?
    } else {
        let pages = create_qp_in::PAS.onwards(input);
        Buffer::listed(pages, qpc::LOG_PAGE_SIZE.get(context), qpc::PAGE_OFFSET.get(context))
    };
    let umem = qpc::DBR_UMEM_VALID.get(context).then(|| qpc::DBR_UMEM_ID.get(context));
    Ok((buffer, devx::record(nic, holds, umem, qpc::DBR_ADDR.get(context))?))
}

pub fn create(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const OWN_RQ: u8 = 0;
    const SHARED_RQ: u8 = 1;
    const NO_RQ: u8 = 3;

    let (is_user, input, holds) = (command.uid().is_user(), &command.input, &mut command.holds);
    let context = create_qp_in::QPC.of(input);
    let service = service(nic, qpc::ST.get(context), is_user)?;
    ensure!(!(is_user && qpc::RLKY.get(context)), BadParameter, "it asks for the kernel's rights");
    let user_index = qpc::USER_INDEX.get(context);
    let sends = Reporting { cq: qpc::CQN_SND.get(context).into(), user_index };
    let receives = Reporting { cq: qpc::CQN_RCV.get(context).into(), user_index };
    // The driver's UMR queue pair gets its PD only when it leaves reset.
    if service != Service::Local {
        holds.add(&nic.pds, qpc::PD.get(context))?;
    }

    let (buffer, record) = memory(nic, holds, input)?;
    let rq_type =
        if service == Service::DynamicInitiator { NO_RQ } else { qpc::RQ_TYPE.get(context) };
    let own_queue = (rq_type == OWN_RQ).then(|| {
        holds.add(&nic.cqs.table, receives.cq)?;
        own_queue(nic, &buffer, record, context, receives)
    });
    let own_queue = own_queue.transpose()?;
    let send_ring = if qpc::NO_SQ.get(context) {
        None
    } else {
        holds.add(&nic.cqs.table, sends.cq)?;
        let shape = Shape {
            offset: own_queue.as_ref().map_or(0, |queue| queue.ring.bytes.size()),
            log_entries: qpc::LOG_SQ_SIZE.get(context),
            log_stride: BLOCK.ilog2() as u8,
        };
        Some(WorkRing::new(&nic.ring_pages, &buffer, shape, Record::second_word(record))?)
    };

    let source = match (own_queue, rq_type, service) {
        (Some(queue), ..) => Receives::OwnQueue(receive::add(nic, host, queue)?.0),
        // Both ends of XRC name a placeholder for their shared queue.
        (_, SHARED_RQ, Service::Extended) if send_ring.is_none() => {
            // The kernel owns every domain, so only it knows who may use which.
            let is_raw = create_qp_in::WQ_UMEM_VALID.get(input);
            ensure!(!is_raw, BadParameter, "a raw command cannot name an XRC domain");
            Receives::Domain(holds.add(&nic.xrcds, qpc::XRCD.get(context))?.0)
        }
        (_, SHARED_RQ, Service::Extended) | (_, NO_RQ, _) => Receives::None,
        (_, SHARED_RQ, _) => {
            let rqn = holds.add(&nic.receive_queues, qpc::SRQN_RMPN_XRQN.get(context))?;
            holds.add(&nic.cqs.table, receives.cq)?;
            srq::find(nic, rqn)?;
            Receives::SharedQueue(rqn.0)
        }
        (_, other, _) => bail!(BadParameter, "RQ type {other} is not supported"),
    };
    let qp =
        Qp { send_ring, receives, source, context: Box::new(*context), ..Qp::new(service, sends) };
    match add(nic, host, qp) {
        Ok(qpn) => command.created_in(&mut nic.qps, qpn),
        Err(error) => release(nic, host, source).and(Err(error)),
    }
}

fn own_queue(
    nic: &Nic,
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
    Ok(ReceiveQueue {
        ring: receive::ring(&nic.ring_pages, buffer, shape, record)?,
        has_header: qpc::WQ_SIGNATURE.get(context),
        kind: Kind::Own(to),
        settings: receive::settings(QueueState::Stopped, qpc::PD.get(context)),
    })
}

fn release(nic: &mut Nic, host: &mut dyn Host, source: Receives) -> Result {
    match source {
        Receives::OwnQueue(queue) => receive::remove(nic, host, Rqn(queue)),
        _ => Ok(()),
    }
}

pub fn destroy(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let qpn = command.object();
    if find(nic, qpn)?.service == Service::Datagram {
        multicast::leave_all(nic, host, qpn);
    }
    host.destroy_qp(qpn.0);
    let qp = nic.qps.remove(qpn)?;
    release(nic, host, qp.source)
}

pub fn query(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let qpn = command.object();
    let qp = find(nic, qpn)?;
    let state = host.qp_state(qpn.0);
    let context = query_qp_out::QPC.of_mut(&mut command.output);
    *context = *qp.context;
    qpc::STATE.set(context, state_code(state));
    if qp.service != Service::Local && !matches!(state, QpState::Reset | QpState::Init) {
        host.query_qp(qpn.0);
        command.awaits = Some(qpn);
    }
    if let Some(ring) = &qp.send_ring {
        qpc::HW_SQ_WQEBB_COUNTER.set(context, ring.consumer);
        qpc::SW_SQ_WQEBB_COUNTER.set(context, ring.producer(host));
    }
    if let Receives::OwnQueue(queue) = qp.source {
        let ring = &nic.receive_queues.get(Rqn(queue))?.ring;
        qpc::HW_RQ_COUNTER.set(context, ring.consumer.into());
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

/// For a failure that no completion can report.
pub fn fail(nic: &mut Nic, host: &mut dyn Host, qpn: Qpn) {
    if nic.qps.get(qpn).is_ok() && host.qp_state(qpn.0) != QpState::Error {
        host.set_qp_state(qpn.0, QpState::Error);
        raise(nic, host, qpn, Alarm::Fatal);
    }
}

pub fn raise(nic: &mut Nic, host: &mut dyn Host, qpn: Qpn, alarm: Alarm) {
    let Ok(qp) = nic.qps.get(qpn) else { return };
    let event = match alarm {
        _ if qp.service == Service::DynamicTarget => return,
        _ if qp.service == Service::Ethernet => Event::SqFatal(qpn),
        Alarm::Established => Event::Qp(qpn, QpEvent::Established),
        Alarm::Fatal => Event::Qp(qpn, QpEvent::Fatal),
        Alarm::InvalidRequest => Event::Qp(qpn, QpEvent::InvalidRequest),
        Alarm::AccessViolation => Event::Qp(qpn, QpEvent::AccessViolation),
        Alarm::LastEntry => Event::Qp(qpn, QpEvent::LastWqe),
    };
    if alarm == Alarm::AccessViolation
        && let Ok(counts) = nic.counter_sets.get_mut(qp.counter_set())
    {
        counts.access_refused();
    }
    nic.eqs.broadcast(host, event);
}
