//! The engine of wasmnic: emulated NICs on a switch, with no sockets, threads or clock of its own.
//!
//! Plugins decide and the engine moves. A device plugin turns a vendor's registers and work entries
//! into neutral requests, a transport plugin turns those into bursts of packets, and native code
//! copies and checksums the payload, which never enters Wasm. The engine knows no vendor.
//!
//! | Module | Job |
//! |---|---|
//! | `engine` | The public face: NICs, outside ports, and the loop over them |
//! | `nic` | One NIC's tables and the steps of its data path |
//! | `plugin` | Loading components, calling them, and containing them |
//! | `net` | Frame formats: parsing, checksums, segmentation, the ICRC |
//! | `switch` | The learning switch and its links |
//! | `fault` | Rules for faults on demand |
//! | `memory` | Guest RAM, by bus address |
//!
//! Guests, frames and plugins are untrusted. Every table that they can grow has a bound in
//! `limits`, and every call of [`Engine::run`] does a bounded amount of work.

#![deny(unsafe_code)]

mod engine;
mod fault;
mod ids;
mod limits;
mod log_limit;
mod memory;
mod net;
mod nic;
mod plugin;
mod record;
mod switch;
mod trace;

pub use engine::{Engine, NicId};
pub use limits::FRAME_BYTES;
pub use log_limit::LogLimit;
pub use memory::{GuestMemory, Unmapped};
pub use net::decode::decode_frame;
pub use nic::{NicSpec, Page};
pub use plugin::wit::{Bar, CapabilityAccess, PciFunction};
pub use plugin::{PluginError, PluginKind, PluginSpec, WIT};
pub use record::{Record, Value};
pub use switch::{Arrival, DropCause, EcnSpec, LinkSpec, PortId, Sighting};
