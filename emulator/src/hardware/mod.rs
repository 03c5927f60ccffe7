//! Everything native about one NIC: the tables that its device plugin fills, and its pending work.
//! It is all that a plugin's import can reach, and it calls no plugin.
//!
//! `state` owns one of each table of the other rooms, and does what takes several of them.
//!
//! May import: `memory`, `fault`, `subnet`.

pub mod eswitch;
pub mod inbound;
pub mod queues;
pub mod report;
mod state;

pub use state::{Arriving, Hardware, Sending};
