//! The switch inside a NIC: its port, which packets are its own, and the rules that steer them.
//!
//! May import: `report`.

mod egress;
mod matching;
mod port;
mod steering;

pub use egress::{Egress, Exit};
pub use port::Port;
pub use steering::{Choice, Steering};
