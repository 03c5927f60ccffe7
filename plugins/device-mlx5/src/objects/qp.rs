//! A queue pair, and how its context looks to the emulator.

use mlx5_layout::{ads, qpc, wqe_ctrl_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::Access;
use wasmnic_plugin::device::queue_pairs::{Path, Receives, Settings};
use wasmnic_plugin::types::{Connection, QpState, Service};
use wasmnic_spec::infiniband::DEFAULT_PARTITION;

use super::receive_queue::Reporting;
use crate::base::limits;
use crate::base::number::{CounterSetId, Pd, Qpn, Rqn};
use crate::ring::work::WorkRing;

pub type Context = [u8; qpc::SIZE];

/// The start of a WQE that was written whole to a BlueFlame register.
pub type ControlCopy = [u8; wqe_ctrl_seg::SIZE];

/// The MTU codes from 256 to 4096 bytes.
pub const MTUS: std::ops::RangeInclusive<u8> = 1..=5;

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
}

impl Qp {
    pub const HEAP_BYTES: usize = size_of::<Context>() + size_of::<Path>();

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

    /// Keeps a copy until the emulator fetches what the doorbell is for.
    pub fn note_copy(&mut self, copy: Option<ControlCopy>) {
        self.control_copy = copy;
    }

    /// The ring to take WQEs from, and the copy of one of them if there is one.
    pub fn start_fetch(&mut self) -> Option<(&mut WorkRing, Option<ControlCopy>)> {
        Some((self.send_ring.as_mut()?, self.control_copy.take()))
    }

    /// A new path takes the place of the old one.
    pub fn change(&mut self, host: &mut dyn Host, qpn: Qpn, context: &Context, path: Option<Path>) {
        *self.context = *context;
        self.path = path.map(Box::new).or(self.path.take());
        host.configure_qp(qpn.0, self.settings());
    }

    pub(super) fn reset(&mut self, host: &mut dyn Host, qpn: Qpn) {
        host.set_qp_state(qpn.0, QpState::Reset);
        self.path = None;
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
                access_key: qpc::DC_ACCESS_KEY.get(context),
            },
            congestion: Default::default(),
        }
    }
}
