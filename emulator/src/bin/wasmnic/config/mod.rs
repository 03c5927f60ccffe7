//! The config file: which NICs and ports sit on which switches.
//!
//! `schema` is the file as written, and `resolve` turns that into a [`Config`]. Every refusal
//! starts with the file and line.
//!
//! May import: `files`.

mod address;
mod congestion;
mod fabric;
mod fault;
mod flow;
mod kin;
mod link;
mod link_layer;
mod mac;
mod name;
mod nic;
mod plugin;
mod port;
mod resolve;
mod schema;
mod simulation;
mod source;
mod whole;
mod workload;

pub use address::{Address, Interface};
pub use flow::{Flow, Operation};
pub use link::LinkTable;
pub use name::Name;
pub use plugin::{builtin_plugin, read_plugin};
pub use port::{Port, PortKind};
pub use simulation::Simulation;
pub use whole::Config;
