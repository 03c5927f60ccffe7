//! The terms that several kinds of plugin share.

pub use crate::bindings::device::wasmnic::nic::types::*;
pub use crate::bindings::device::wasmnic::plugin::types::{
    Boot, Instant, IpAddress, MacAddress, Parameter, Qpn,
};

impl MaskedAtomic {
    pub fn operand_bytes(self) -> u32 {
        u32::from(self.size) * if self.is_addition { 2 } else { 4 }
    }
}
