//! Who a queue pair is, and whom it talks to.

use wasmnic_plugin::transport::Update;
use wasmnic_plugin::types::{Connection, Qpn, Service};
use wasmnic_spec::roce::{self, Psn};

use crate::opcode::Class;

const FULL_MEMBER: u16 = 0x8000;
const MANAGEMENT_QUEUE_KEY: u32 = 0x8001_0000;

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
    pub class: Class,
    pub connection: Connection,
    pub is_selective: bool,
    pub session: Session,
}

impl Identity {
    pub fn new(update: &Update, is_selective: bool, session: Session) -> Self {
        let (number, mut connection) = (update.qp, update.connection);
        let mut wire_number = number;
        if update.service == Service::Management {
            (wire_number, connection.queue_key) = (roce::MANAGEMENT_QP, MANAGEMENT_QUEUE_KEY);
        }
        Self {
            number,
            wire_number,
            class: Class::of(update.service),
            connection,
            is_selective,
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
        let own = self.connection.partition_key;
        (own ^ key) & !FULL_MEMBER == 0 && (own | key) & FULL_MEMBER != 0
    }
}
