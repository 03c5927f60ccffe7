//! Everything that a driver can make, with an owner for each kind.
//!
//! An owner keeps the emulator's neutral objects in step with mlx5's: what it adds, changes or
//! removes here, it adds, changes or removes there. Its `shed` drops one object for a teardown, and
//! says whether there was one.
//!
//! May import: `ring`.

pub mod bsf;
pub mod counter_set;
pub mod cqs;
pub mod device_memory;
pub mod eqs;
pub mod eswitch;
pub mod flow_counters;
pub mod flows;
pub mod gids;
mod kept_entry;
pub mod key;
pub mod keys;
pub mod matching;
pub mod memory;
mod multicast;
pub mod pages;
pub mod place;
pub mod plain;
pub mod port;
pub mod port_buffers;
pub mod priorities;
pub mod qp;
pub mod queues;
pub mod rates;
pub mod receive_queue;
pub mod rewrite;
pub mod rss;
pub mod secrets;
pub mod streams;
pub mod subfunctions;
pub mod subnet;
pub mod translation;
pub mod vport;
pub mod vxlan;
