//! What follows from a queue pair's service and state.

use super::bindings::device::wasmnic::nic::types::{MaskedAtomic, QpState, Service};

impl Service {
    pub fn is_datagram(self) -> bool {
        self == Self::Datagram || self.is_management()
    }

    pub fn is_management(self) -> bool {
        matches!(self, Self::Management | Self::SubnetManagement)
    }

    /// It takes packets from anyone, and has no peer of its own.
    pub fn is_unconnected(self) -> bool {
        self.is_datagram() || self == Self::ReliableDatagram
    }

    /// Its requests are acknowledged in order.
    pub fn is_reliable(self) -> bool {
        matches!(self, Self::Reliable | Self::Extended) || self.is_dynamic()
    }

    pub fn is_dynamic(self) -> bool {
        matches!(self, Self::DynamicInitiator | Self::DynamicTarget)
    }

    pub fn has_transport(self) -> bool {
        !matches!(self, Self::Ethernet | Self::Local)
    }
}

impl QpState {
    pub fn receives(self) -> bool {
        matches!(self, Self::ReadyToReceive | Self::ReadyToSend | Self::SendError)
    }

    pub fn flushes_requests(self) -> bool {
        matches!(self, Self::SendError | Self::Error)
    }
}

impl MaskedAtomic {
    pub fn operand_bytes(self) -> u32 {
        u32::from(self.size) * if self.is_addition { 2 } else { 4 }
    }
}
