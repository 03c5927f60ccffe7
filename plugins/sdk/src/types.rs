//! The terms that several kinds of plugin share.

pub use crate::bindings::device::wasmnic::nic::types::*;
pub use crate::bindings::device::wasmnic::plugin::types::{
    Boot, Instant, IpAddress, MacAddress, Parameter, Qpn,
};
