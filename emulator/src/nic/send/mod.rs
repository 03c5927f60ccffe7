//! The steps from a doorbell to the switch.
//!
//! May import: nothing.

mod ethernet;
mod fetch;
mod transmit;
mod wire;

pub use ethernet::Buffers;
pub use fetch::{fetch_requests, start_requests};
pub use transmit::transmit;
