//! The WIT's generated types under short paths, and their names in JSON.
//!
//! May import: nothing.

pub mod bindings;
mod names;
mod properties;

pub use bindings::congestion::exports::wasmnic::plugin::congestion;
pub use bindings::congestion::wasmnic::plugin::{sharing, telemetry};
pub use bindings::device::exports::wasmnic::nic::debugging;
pub use bindings::device::exports::wasmnic::nic::device::{
    self, Bar, CapabilityAccess, PciFunction,
};
pub use bindings::device::wasmnic::nic::types::{self, *};
pub use bindings::device::wasmnic::nic::{
    bus, clock, conversions, counters, diagnostics, eswitch, keys, port, priorities, queue_pairs,
    rates, receive_queues, steering, subnet, tags, tuning, virtqueues,
};
pub use bindings::device::wasmnic::plugin::logging;
pub use bindings::device::wasmnic::plugin::types::{self as common, Boot, IpAddress, Parameter};
pub use bindings::icrc::exports::wasmnic::plugin::icrc;
pub use bindings::transport::exports::wasmnic::nic::transport;
pub use bindings::transport::wasmnic::nic::placement;
pub use names::Named;
