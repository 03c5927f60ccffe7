//! A queue pair, and how its context looks to the emulator.

use firmware::error::Result;
use mlx5_layout::{ads, qpc, wqe_ctrl_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::Access;
use wasmnic_plugin::device::queue_pairs::{Path, Receives, Settings};
use wasmnic_plugin::types::{Connection, QpState, Service};
use wasmnic_spec::infiniband::DEFAULT_PARTITION;

use super::rates::Shaping;
use super::receive_queue::Reporting;
use super::streams::Streams;
use crate::base::limits;
use crate::base::number::{CounterSetId, Pd, Qpn, Rqn};
use crate::ring::work::WorkRing;
use crate::ring::wqe::Tag;

pub type Context = [u8; qpc::SIZE];

/// The start of a WQE that was written whole to a BlueFlame register.
pub type ControlCopy = [u8; wqe_ctrl_seg::SIZE];

/// The one kind of offload.
pub const RENDEZVOUS: u8 = 1;

/// The MTU codes from 256 to 4096 bytes.
pub const MTUS: std::ops::RangeInclusive<u8> = 1..=5;

/// The SQD state, which only a wrong signature leads to.
#[derive(Clone, Copy, PartialEq)]
pub enum Drain {
    Begun,
    Over,
}

/// What few queues use, and their contexts do not hold.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub loopback_domain: u32,
    pub may_copy: bool,
    pub shaping: Shaping,
    pub streams: Streams,
    pub drain: Option<Drain>,
}

/// Anything that sends. To the emulator an Ethernet send queue is a queue pair too.
pub struct Qp {
    service: Service,
    send_ring: Option<WorkRing>,
    sends: Reporting,
    receives: Reporting,
    source: Receives,
    /// The state in it is stale: the emulator owns that.
    context: Box<Context>,
    /// Resolved on the way to RTR, since the GID table may change later.
    path: Option<Box<Path>>,
    /// What came with the latest doorbell.
    control_copy: Option<ControlCopy>,
    extras: Option<Box<Extras>>,
}

impl Qp {
    pub const HEAP_BYTES: usize = size_of::<Context>() + size_of::<Path>() + size_of::<Extras>();

    /// The context says where its completions go.
    pub fn new(
        service: Service,
        context: &Context,
        send_ring: Option<WorkRing>,
        source: Receives,
    ) -> Self {
        let to = |cq: u32| Reporting { cq: cq.into(), user_index: qpc::USER_INDEX.get(context) };
        Self {
            service,
            send_ring,
            sends: to(qpc::CQN_SND.get(context)),
            receives: to(qpc::CQN_RCV.get(context)),
            source,
            context: Box::new(*context),
            path: None,
            control_copy: None,
            extras: None,
        }
    }

    pub fn ethernet(ring: WorkRing, sends: Reporting, pd: Pd, edits_keys: bool) -> Self {
        let mut context = [0; qpc::SIZE];
        qpc::PD.set(&mut context, pd.0);
        qpc::RLKY.set(&mut context, edits_keys);
        Self { sends, ..Self::new(Service::Ethernet, &context, Some(ring), Receives::None) }
    }

    pub fn service(&self) -> Service {
        self.service
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn sends(&self) -> Reporting {
        self.sends
    }

    pub fn receives(&self) -> Reporting {
        self.receives
    }

    pub fn send_ring(&self) -> Option<&WorkRing> {
        self.send_ring.as_ref()
    }

    pub fn own_queue(&self) -> Option<Rqn> {
        if let Receives::OwnQueue(queue) = self.source { Some(Rqn(queue)) } else { None }
    }

    pub fn shared_queue(&self) -> Option<Rqn> {
        if let Receives::SharedQueue(queue) = self.source { Some(Rqn(queue)) } else { None }
    }

    /// Keeps a copy until the emulator fetches what the doorbell is for.
    pub fn note_copy(&mut self, copy: Option<ControlCopy>) {
        self.control_copy = copy;
    }

    pub fn send_ring_mut(&mut self) -> Option<&mut WorkRing> {
        self.send_ring.as_mut()
    }

    /// The ring to take WQEs from, the copy of one of them if there is one, and the streams.
    pub fn start_fetch(
        &mut self,
    ) -> Option<(&mut WorkRing, Option<ControlCopy>, Option<&mut Streams>)> {
        let streams = self.extras.as_mut().map(|extras| &mut extras.streams);
        Some((self.send_ring.as_mut()?, self.control_copy.take(), streams))
    }

    pub fn extras(&self) -> Extras {
        self.extras.as_deref().copied().unwrap_or_default()
    }

    pub fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// What has not started is the driver's again, and may change before it is fetched anew.
    pub fn pause(&mut self, host: &mut dyn Host, qpn: Qpn) {
        if let (Some(tag), Some(ring)) = (host.pause(qpn.0), &mut self.send_ring) {
            ring.go_back_to(Tag::from(tag).counter);
        }
    }

    pub fn path(&self) -> Option<Path> {
        self.path.as_deref().copied()
    }

    /// A new path takes the place of the old one.
    pub fn change(&mut self, host: &mut dyn Host, qpn: Qpn, context: &Context, path: Option<Path>) {
        *self.context = *context;
        self.path = path.map(Box::new).or(self.path.take());
        self.configure(host, qpn);
    }

    pub fn shape(&mut self, host: &mut dyn Host, qpn: Qpn, shaping: Shaping) -> Result {
        if shaping != self.extras().shaping {
            shaping.apply(host, qpn)?;
            self.extras_mut().shaping = shaping;
            self.configure(host, qpn);
        }
        Ok(())
    }

    pub fn configure(&self, host: &mut dyn Host, qpn: Qpn) {
        host.configure_qp(qpn.0, self.settings(qpn));
    }

    pub(super) fn reset(&mut self, host: &mut dyn Host, qpn: Qpn) {
        host.set_qp_state(qpn.0, QpState::Reset);
        self.path = None;
        if let Some(extras) = &mut self.extras {
            extras.drain = None;
            extras.streams.mend_all();
        }
        if let Some(ring) = &mut self.send_ring {
            ring.rewind();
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

    fn settings(&self, qpn: Qpn) -> Settings {
        let (context, extras) = (&*self.context, self.extras());
        let mut access = Access::empty();
        access.set(Access::REMOTE_READ, qpc::RRE.get(context));
        access.set(Access::REMOTE_WRITE, qpc::RWE.get(context));
        access.set(Access::REMOTE_ATOMIC, qpc::RAE.get(context));
        Settings {
            protection_domain: qpc::PD.get(context),
            access,
            receives: self.source,
            counter_set: self.counter_set().0,
            loopback_domain: extras.loopback_domain,
            deaf_to_itself: qpc::BLOCK_LB_MC.get(context),
            longest_message: 1
                << match qpc::LOG_MSG_MAX.get(context) {
                    0 => limits::LOG_MESSAGE_SIZE,
                    given => given.min(limits::LOG_MESSAGE_SIZE),
                },
            path: self.path(),
            partition_index: ads::PKEY_INDEX.get(qpc::PRIMARY_ADDRESS_PATH.of(context)),
            connection: Connection {
                remote_qp: qpc::REMOTE_QPN.get(context),
                mtu: 128 << qpc::MTU.get(context).clamp(*MTUS.start(), *MTUS.end()),
                send_psn: qpc::NEXT_SEND_PSN.get(context),
                receive_psn: qpc::NEXT_RCV_PSN.get(context),
                initiator_depth: 1 << qpc::LOG_SRA_MAX.get(context),
                responder_depth: 1 << qpc::LOG_RRA_MAX.get(context),
                ack_timeout: ads::ACK_TIMEOUT.get(qpc::PRIMARY_ADDRESS_PATH.of(context)),
                ack_interval: 0,
                retry_count: qpc::RETRY_COUNT.get(context),
                rnr_retry_count: qpc::RNR_RETRY.get(context),
                rnr_timer: qpc::MIN_RNR_NAK.get(context),
                partition_key: DEFAULT_PARTITION,
                takes_any_partition: false,
                queue_key: self.queue_key(),
                speaks_for_management: qpc::DETH_SQPN.get(context) != 0,
                takes_any_order: qpc::DP_ORDERING_1.get(context),
                access_key: qpc::DC_ACCESS_KEY.get(context),
            },
            congestion: Default::default(),
            request_group: extras.shaping.request_group(qpn),
            response_group: extras.shaping.response_leaf,
            survives_failures: extras.streams.fail_apart(),
            fetches_rendezvous: qpc::OFFLOAD_TYPE.get(context) == RENDEZVOUS,
        }
    }
}
