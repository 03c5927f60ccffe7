//! The config file: which NICs and ports sit on the switch.
//!
//! `schema` is the file as written, and `resolve` turns that into a [`Config`]. Every refusal
//! starts with the file and line.
//!
//! May import: `files`.

mod address;
mod congestion;
mod fault;
mod link;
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

pub use address::{Address, Interface};
pub use link::LinkTable;
pub use name::Name;
pub use plugin::{builtin_plugin, read_plugin};
pub use port::{Port, PortKind};
pub use simulation::Flow;
pub use whole::Config;
