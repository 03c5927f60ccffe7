//! Who a queue pair is, and whom it talks to.

use wasmnic_plugin::transport::Update;
use wasmnic_plugin::types::{Connection, Qpn, Service};
use wasmnic_spec::infiniband::{MANAGEMENT_QUEUE_KEY, SUBNET_QP, partitions_match};
use wasmnic_spec::roce::{self, Psn};

use crate::opcode::Class;

/// A dynamic initiator's requests between two moments at which none is outstanding. Only then can
/// it turn to another target, so each target sees a session's PSNs without a hole.
#[derive(Clone, Copy, Default)]
pub struct Session {
    /// The time at which it began, or more.
    pub id: u64,
    pub first: Psn,
}

/// What both halves need to know.
pub struct Identity {
    pub number: Qpn,
    /// The number that datagrams give as their source.
    pub wire_number: Qpn,
    pub checks_queue_key: bool,
    pub class: Class,
    pub connection: Connection,
    pub is_selective: bool,
    pub session: Session,
}

impl Identity {
    pub fn new(update: &Update, is_selective: bool, session: Session) -> Self {
        let (number, mut connection) = (update.qp, update.connection);
        let wire_number = match update.service {
            Service::SubnetManagement => SUBNET_QP,
            Service::Management => {
                connection.queue_key = MANAGEMENT_QUEUE_KEY;
                roce::MANAGEMENT_QP
            }
            _ if connection.speaks_for_management => roce::MANAGEMENT_QP,
            _ => number,
        };
        Self {
            number,
            wire_number,
            checks_queue_key: update.service != Service::SubnetManagement,
            class: Class::of(update.service),
            connection,
            is_selective: is_selective || connection.takes_any_order,
            session,
        }
    }

    pub fn mtu(&self) -> u32 {
        self.connection.mtu.into()
    }

    /// An empty message takes one too.
    pub fn packets_for(&self, length: u32) -> u32 {
        length.div_ceil(self.mtu()).max(1)
    }

    pub fn shares_partition(&self, key: u16) -> bool {
        self.connection.takes_any_partition || partitions_match(self.connection.partition_key, key)
    }
}
