//! A queue pair, and how its context looks to the emulator.

use firmware::error::{Refusal::*, Result};
use firmware::quota::Quota;
use firmware::ring::Ring;
use firmware::{bail, ensure, error};
use hns_layout::{qpc, rc_send_wqe, wqe_data_seg};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::Access;
use wasmnic_plugin::device::queue_pairs::{CongestionChoice, Path, Receives, RocePath, Settings};
use wasmnic_plugin::types::{Connection, Service};

use super::gids::Gids;
use super::{congestion, srq};
use crate::base::config::Config;
use crate::base::number::{Cqn, Qpn};
use crate::roce::ring::cursor::{Cursor, record};
use crate::roce::ring::page_table::PageTable;

pub type Context = [u8; qpc::SIZE];

const RELIABLE: u8 = 0;
const DATAGRAM: u8 = 3;
const EXTENDED: u8 = 5;

/// The only partition key that RoCE uses.
const DEFAULT_PARTITION: u16 = 0xffff;
/// The MTU codes from 256 to 4096 bytes.
const MTUS: std::ops::RangeInclusive<u8> = 1..=5;
const LARGEST_MTU: u16 = 4096;

/// Each may be absent. They are known from RTR on.
#[derive(Default)]
pub struct Rings {
    pub send: Option<Ring>,
    /// The segments and inline data that a send entry has no room for.
    pub segments: Option<Ring>,
    pub receive: Option<Ring>,
}

impl Rings {
    pub fn new(host: &mut dyn Host, quota: &Quota, context: &Context) -> Result<Self> {
        let send_size = qpc::SQ_SHIFT.get(context) + rc_send_wqe::SIZE.ilog2() as u8;
        let segments_size = qpc::SGE_SHIFT.get(context) + wqe_data_seg::SIZE.ilog2() as u8;
        let mut ring = |table: &PageTable, log_size| {
            table.has_levels().then(|| table.ring(host, quota, log_size)).transpose()
        };
        let table = PageTable::new(
            qpc::WQE_SGE_BA.get(context),
            qpc::SQ_HOP_NUM.get(context),
            qpc::WQE_SGE_BA_PG_SZ.get(context),
            qpc::WQE_SGE_BUF_PG_SZ.get(context),
        );
        let send = ring(&table, send_size)?;
        let table = table.after(send_size, qpc::SGE_HOP_NUM.get(context));
        let segments = ring(&table, segments_size)?;
        let table = table.after(segments_size, qpc::RQ_HOP_NUM.get(context));
        // Without a ring, the sizes are the logarithms of zero.
        let receive = match table.has_levels() {
            true => {
                ring(&table, qpc::RQ_SHIFT.get(context) + srq::log_stride(qpc::RQWS.get(context))?)?
            }
            false => None,
        };
        Ok(Self { send, segments, receive })
    }
}

/// Resolved on the way to RTR, since the GID table may change later.
#[derive(Clone, Copy)]
pub struct Route {
    path: RocePath,
    congestion: CongestionChoice,
}

impl Route {
    pub fn new(config: &Config, gids: &Gids, context: &Context) -> Result<Self> {
        let mtu = qpc::MTU.get(context);
        ensure!(MTUS.contains(&mtu), BadParameter, "unknown MTU code {mtu}");
        let unset = || error!(BadParameter, "GID {} is not set", qpc::GMV_IDX.get(context));
        let path = gids.connected_path(context).ok_or_else(unset)?;
        Ok(Self { path, congestion: congestion::choice(config, context, path.version)? })
    }
}

pub struct Qp {
    service: Service,
    source: Receives,
    /// The state in it is the last that the driver asked for. The emulator knows the real one.
    pub context: Box<Context>,
    pub route: Option<Box<Route>>,
    pub rings: Rings,
    pub sends: Cursor,
    pub receives: Cursor,
}

impl Qp {
    pub const HEAP_BYTES: usize = size_of::<Context>() + size_of::<Route>();

    pub fn new(qpn: Qpn, context: &Context) -> Result<Self> {
        let service = match qpc::TST.get(context) {
            DATAGRAM if qpn == Qpn::MANAGEMENT => Service::Management,
            DATAGRAM => Service::Datagram,
            RELIABLE => Service::Reliable,
            EXTENDED => Service::Extended,
            other => bail!(BadParameter, "service type {other} is not supported"),
        };
        let source = match service {
            Service::Extended if qpc::XRC_QP_TYPE.get(context) => {
                Receives::Domain(qpc::QKEY_XRCD.get(context))
            }
            Service::Extended => Receives::None,
            _ if qpc::SRQ_EN.get(context) => Receives::SharedQueue(qpc::SRQN.get(context)),
            _ => Receives::OwnQueue(qpn.own_queue()),
        };
        let record = record(qpc::RQ_RECORD_EN.get(context), qpc::RQ_DB_RECORD_ADDR.get(context));
        Ok(Self {
            service,
            source,
            context: Box::new(*context),
            route: None,
            rings: Rings::default(),
            sends: Cursor::new(qpc::SQ_SHIFT.get(context), None),
            receives: Cursor::new(qpc::RQ_SHIFT.get(context), record),
        })
    }

    #[inline]
    pub fn service(&self) -> Service {
        self.service
    }

    pub fn source(&self) -> Receives {
        self.source
    }

    #[inline]
    pub fn is_datagram(&self) -> bool {
        matches!(self.service, Service::Datagram | Service::Management)
    }

    /// An XRC target sends nothing.
    #[inline]
    pub fn send_cq(&self) -> Option<Cqn> {
        (!matches!(self.source, Receives::Domain(_))).then(|| Cqn(qpc::TX_CQN.get(&*self.context)))
    }

    /// With XRC, each shared queue has its own.
    #[inline]
    pub fn receive_cq(&self) -> Option<Cqn> {
        (self.service != Service::Extended).then(|| Cqn(qpc::RX_CQN.get(&*self.context)))
    }

    pub fn protection_domain(&self) -> u32 {
        qpc::PD.get(&*self.context)
    }

    pub fn settings(&self) -> Settings {
        let context = &*self.context;
        let mut access = Access::empty();
        access.set(Access::REMOTE_READ, qpc::RRE.get(context));
        access.set(Access::REMOTE_WRITE, qpc::RWE.get(context));
        access.set(Access::REMOTE_ATOMIC, qpc::ATE.get(context));
        let mtu = 128 << qpc::MTU.get(context).clamp(*MTUS.start(), *MTUS.end());
        Settings {
            access,
            receives: self.source,
            path: self.route.as_ref().map(|route| Path::Roce(route.path)),
            congestion: self.route.as_ref().map(|route| route.congestion).unwrap_or_default(),
            connection: Connection {
                remote_qp: qpc::DQPN.get(context),
                mtu: if self.is_datagram() { LARGEST_MTU } else { mtu },
                send_psn: qpc::SQ_CUR_PSN.get(context),
                receive_psn: qpc::RX_REQ_EPSN.get(context),
                initiator_depth: 1 << qpc::SR_MAX.get(context),
                responder_depth: 1 << qpc::RR_MAX.get(context),
                ack_timeout: qpc::AT.get(context),
                ack_interval: 1u16.checked_shl(qpc::ACK_REQ_FREQ.get(context).into()).unwrap_or(0),
                retry_count: qpc::RETRY_NUM_INIT.get(context),
                rnr_retry_count: qpc::RNR_NUM_INIT.get(context),
                rnr_timer: qpc::MIN_RNR_TIME.get(context),
                partition_key: DEFAULT_PARTITION,
                queue_key: if self.is_datagram() { qpc::QKEY_XRCD.get(context) } else { 0 },
                ..Connection::default()
            },
            ..Settings::in_domain(self.protection_domain())
        }
    }
}
