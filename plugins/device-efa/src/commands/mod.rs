//! The admin commands: their table, and a handler for each.
//!
//! May import: `objects`.

mod dispatch;
mod domains;
mod features;
mod memory;
mod page_list;
mod qp;
mod queues;
mod stats;

pub use dispatch::{Command, describe, names, run};
