//! One NIC: its plugins, its hardware, and the round of work that joins them. All calls into
//! plugins are here.
//!
//! May import: `plugin`.

mod receive;
mod round;
mod send;

pub use round::{Nic, Page};
