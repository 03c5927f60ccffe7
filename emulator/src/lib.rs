//! The engine of wasmnic: emulated NICs on a switch, with no sockets or files of its own.
//!
//! Plugins decide and the engine moves. A device plugin turns a vendor's registers and work entries
//! into neutral requests, a transport plugin turns those into bursts of packets, and native code
//! copies and checksums the payload, which never enters Wasm. The engine knows no vendor.
//!
//! Each folder is a room, and imports only rooms below it:
//!
//! | Room | Owns |
//! |---|---|
//! | `engine` | The NICs and the switch together, run by one thread or by many |
//! | `nic` | One NIC's round of work: all that calls a plugin |
//! | `plugin` | Loading components, containing them, and their imports |
//! | `hardware` | One NIC's tables and queues: all that an import can reach |
//! | `switch` | Addresses, links, wire faults, and the frames between NICs |
//! | `subnet` | The management agents and tables of InfiniBand |
//! | `fault` | Rules for faults on demand |
//! | `memory` | Guest RAM, and the keys that lead to it |
//! | `journal` | The record of a run's inputs and outputs |
//! | `capture` | pcap and pcapng, as bytes |
//! | `net` | Frame formats: parsing, checksums, segmentation, the ICRC |
//! | `base` | Numbers, limits and records |
//! | `wit` | The generated types, which are everyone's vocabulary |
//!
//! Guests, frames and plugins are untrusted. Every table that they can grow has a bound in
//! `base::limits`, and a round does a bounded amount of work.

#![deny(unsafe_code)]

mod base;
mod capture;
mod engine;
mod fault;
mod hardware;
mod journal;
mod memory;
mod net;
mod nic;
mod plugin;
mod subnet;
mod switch;
mod wit;

pub use base::ids::{NicId, PortId};
pub use base::limits::{CABLES, CONGESTION_PLUGINS, FRAME_BYTES, SWITCH_PORTS, SWITCHES};
pub use base::log_limit::LogLimit;
pub use base::record::{Record, Value};
pub use capture::{CaptureReader, CapturedFrame, OPENINGS as CAPTURE_OPENINGS, erf_record};
pub use engine::{Attendant, Brake, Engine, Hold, Live, Replay, Standstill};
pub use journal::{Difference, OPENING as JOURNAL_OPENING};
pub use memory::{GuestMemory, Unmapped};
pub use net::LinkLayer;
pub use net::decode::decode_frame;
pub use nic::{Nic, Page};
pub use plugin::{AlgorithmSpec, Kin, NicSpec, PluginError, PluginKind, PluginSpec, WIT};
pub use switch::{Arrival, CableSpec, DropCause, EcnSpec, FabricSpec, LinkSpec, Sighting};
pub use wit::{Bar, CapabilityAccess, Named, PciFunction, Status};
