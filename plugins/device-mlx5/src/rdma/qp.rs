//! Queue pairs: their making, their events, and how their context looks to the emulator.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::Access;
use wasmnic_plugin::device::queue_pairs::{Path, Receives, Settings};
use wasmnic_plugin::device::receive_queues::QueueState;
use wasmnic_plugin::types::{Alarm, Connection, Progress, QpState, Service};

use super::{multicast, srq};
use crate::command::Command;
use crate::error::{Refusal::*, Result, bail, ensure, granted};
use crate::layout::{ads, create_qp_in, qpc, query_qp_out};
use crate::nic::Nic;
use crate::number::{CounterSetId, Qpn, Rqn};
use crate::port::vport::DEFAULT_PARTITION;
use crate::queue::completion::Reporting;
use crate::queue::eq::{Event, QpEvent};
use crate::queue::receive::{self, Kind, LOG_LEAST_STRIDE, ReceiveQueue};
use crate::queue::ring::{Buffer, Record, Shape, WorkRing};
use crate::queue::wqe::BLOCK;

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
}

impl Qp {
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
            },
        }
    }
}

/// Finds a queue pair that is no Ethernet send queue.
pub fn find(nic: &mut Nic, qpn: Qpn) -> Result<&mut Qp> {
    let qp = nic.qps.get_mut(qpn)?;
    ensure!(qp.service != Service::Ethernet, BadResource, "{qpn} is an SQ");
    Ok(qp)
}

pub fn add(nic: &mut Nic, host: &mut dyn Host, qp: Qp) -> Result<Qpn> {
    nic.qps.insert_with(|qpn| {
        granted(host.create_qp(qpn.0, qp.service))?;
        Ok(qp)
    })
}

pub fn create(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const OWN_RQ: u8 = 0;
    const SHARED_RQ: u8 = 1;
    const NO_RQ: u8 = 3;

    let context = create_qp_in::QPC.of(&command.input);
    let service = match qpc::ST.get(context) {
        0x0 => Service::Reliable,
        0x1 => Service::Unreliable,
        0x2 => Service::Datagram,
        0x3 => Service::Extended,
        0x8 => Service::Management,
        0xc => Service::Local,
        other => bail!(BadParameter, "service type {other:#x} is not supported"),
    };
    let user_index = qpc::USER_INDEX.get(context);
    let sends = Reporting { cq: qpc::CQN_SND.get(context).into(), user_index };
    let receives = Reporting { cq: qpc::CQN_RCV.get(context).into(), user_index };

    // One buffer holds the receive ring, if there is one, and then the send ring.
    let buffer = Buffer {
        page_list: create_qp_in::PAS.onwards(&command.input),
        log_page_size: qpc::LOG_PAGE_SIZE.get(context),
        page_offset: qpc::PAGE_OFFSET.get(context),
    };
    let rq_type = qpc::RQ_TYPE.get(context);
    let own_queue = (rq_type == OWN_RQ).then(|| own_queue(nic, &buffer, context, receives));
    let own_queue = own_queue.transpose()?;
    let send_ring = if qpc::NO_SQ.get(context) {
        None
    } else {
        nic.cqs.table.known(sends.cq)?;
        let shape = Shape {
            offset: own_queue.as_ref().map_or(0, |queue| queue.ring.bytes.size()),
            log_entries: qpc::LOG_SQ_SIZE.get(context),
            log_stride: BLOCK.ilog2() as u8,
        };
        let record = Record::second_word(qpc::DBR_ADDR.get(context));
        Some(WorkRing::new(&nic.ring_pages, &buffer, shape, record)?)
    };

    let source = match (own_queue, rq_type, service) {
        (Some(queue), ..) => Receives::OwnQueue(receive::add(nic, host, queue)?.0),
        // Both ends of XRC name a placeholder for their shared queue.
        (_, SHARED_RQ, Service::Extended) if send_ring.is_none() => {
            Receives::Domain(nic.xrcds.known(qpc::XRCD.get(context))?.0)
        }
        (_, SHARED_RQ, Service::Extended) | (_, NO_RQ, _) => Receives::None,
        (_, SHARED_RQ, _) => {
            let rqn = Rqn(qpc::SRQN_RMPN_XRQN.get(context));
            nic.cqs.table.known(receives.cq)?;
            srq::find(nic, rqn)?.users += 1;
            Receives::SharedQueue(rqn.0)
        }
        (_, other, _) => bail!(BadParameter, "RQ type {other} is not supported"),
    };
    let context = Box::new(*context);
    match add(nic, host, Qp { service, send_ring, sends, receives, source, context, path: None }) {
        Ok(qpn) => command.created(qpn),
        Err(error) => return release(nic, host, source).and(Err(error)),
    }
    Ok(())
}

fn own_queue(nic: &Nic, buffer: &Buffer, context: &Context, to: Reporting) -> Result<ReceiveQueue> {
    nic.cqs.table.known(to.cq)?;
    let shape = Shape {
        offset: 0,
        log_entries: qpc::LOG_RQ_SIZE.get(context),
        log_stride: qpc::LOG_RQ_STRIDE.get(context) + LOG_LEAST_STRIDE,
    };
    Ok(ReceiveQueue {
        ring: receive::ring(&nic.ring_pages, buffer, shape, qpc::DBR_ADDR.get(context))?,
        has_header: qpc::WQ_SIGNATURE.get(context),
        kind: Kind::Own(to),
        settings: receive::settings(QueueState::Stopped, qpc::PD.get(context)),
    })
}

fn release(nic: &mut Nic, host: &mut dyn Host, source: Receives) -> Result {
    match source {
        Receives::OwnQueue(queue) => receive::remove(nic, host, Rqn(queue))?,
        Receives::SharedQueue(queue) => srq::find(nic, Rqn(queue))?.users -= 1,
        Receives::Domain(_) | Receives::None => {}
    }
    Ok(())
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
pub fn fail(nic: &mut Nic, host: &mut dyn Host, qpn: Qpn, cause: &str) {
    if nic.qps.get(qpn).is_ok() && host.qp_state(qpn.0) != QpState::Error {
        log::warn!("{qpn} failed: {cause}");
        host.set_qp_state(qpn.0, QpState::Error);
        raise(nic, host, qpn, Alarm::Fatal);
    }
}

pub fn raise(nic: &mut Nic, host: &mut dyn Host, qpn: Qpn, alarm: Alarm) {
    let Ok(qp) = nic.qps.get(qpn) else { return };
    let event = match alarm {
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
