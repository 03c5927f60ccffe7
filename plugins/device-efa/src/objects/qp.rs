//! A queue pair. The emulator keeps its state, and has a receive queue with its number.

use efa_layout::{rx_desc, tx_wqe};
use firmware::error::{Result, granted};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::Access;
use wasmnic_plugin::device::queue_pairs::{Receives, Settings};
use wasmnic_plugin::device::receive_queues::{QueueState, ReceiveQueue};
use wasmnic_plugin::types::{Connection, QpState, Service};

use super::started::Started;
use super::stats::COUNTER_SET;
use super::work_ring::WorkRing;
use crate::base::limits;
use crate::base::number::{Cqn, Pdn, Qpn, Uarn};

pub const ENDLESS_RNR_RETRIES: u8 = 7;
/// No command sets this. With the transport's backoff, a silent peer is given up after 10 seconds.
const RETRIES: u8 = 25;
const PARTITION_KEY: u16 = 0xffff;

/// What MODIFY_QP sets.
#[derive(Clone, Copy)]
pub struct Attributes {
    pub queue_key: u32,
    pub send_psn: u32,
    pub rnr_retries: u8,
}

impl Default for Attributes {
    fn default() -> Self {
        Self { queue_key: 0, send_psn: 0, rnr_retries: ENDLESS_RNR_RETRIES }
    }
}

pub struct Qp {
    pub service: Service,
    pub pd: Pdn,
    pub uar: Uarn,
    pub send_cq: Cqn,
    pub receive_cq: Cqn,
    pub attributes: Attributes,
    pub sends: WorkRing<{ tx_wqe::SIZE }>,
    pub receives: WorkRing<{ rx_desc::SIZE }>,
    pub started: Started,
}

impl Qp {
    /// Makes the emulator's objects for it.
    pub fn create(&self, host: &mut dyn Host, number: Qpn) -> Result {
        let queue = ReceiveQueue {
            state: QueueState::Stopped,
            protection_domain: self.pd.0,
            xrc_domain: None,
            counter_set: COUNTER_SET,
            strip_vlan: false,
        };
        granted(host.put_receive_queue(number.0, queue))?;
        granted(host.create_qp(number.0, self.service))
            .inspect_err(|_| host.remove_receive_queue(number.0))?;
        self.configure(host, number);
        Ok(())
    }

    pub fn destroy(host: &mut dyn Host, Qpn(number): Qpn) {
        host.destroy_qp(number);
        host.remove_receive_queue(number);
    }

    pub fn is_reliable(&self) -> bool {
        self.service == Service::ReliableDatagram
    }

    pub fn modify(&mut self, host: &mut dyn Host, number: Qpn, new: Attributes, state: QpState) {
        self.attributes = new;
        if state == QpState::Reset {
            (self.attributes, self.started) = Default::default();
            self.sends.rewind();
            self.receives.rewind();
        }
        self.configure(host, number);
        host.set_qp_state(number.0, state);
    }

    fn configure(&self, host: &mut dyn Host, Qpn(number): Qpn) {
        let connection = Connection {
            mtu: limits::MTU,
            send_psn: self.attributes.send_psn,
            retry_count: RETRIES,
            rnr_retry_count: self.attributes.rnr_retries,
            partition_key: PARTITION_KEY,
            queue_key: self.attributes.queue_key,
            ..Connection::default()
        };
        let rdma = Access::REMOTE_READ | Access::REMOTE_WRITE;
        let settings = Settings {
            access: if self.is_reliable() { rdma } else { Access::empty() },
            receives: Receives::OwnQueue(number),
            counter_set: COUNTER_SET,
            longest_message: limits::RDMA_BYTES,
            connection,
            ..Settings::in_domain(self.pd.0)
        };
        host.configure_qp(number, settings);
    }
}
