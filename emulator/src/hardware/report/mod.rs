//! What a NIC tells others: completions and events for its device, counters, and what a driver's
//! author gets to see.
//!
//! May import: nothing.

mod counters;
pub mod describe;
mod diagnostics;
mod faults;
mod link_counters;
mod reports;
mod tally;

pub use counters::Counters;
pub use diagnostics::Diagnostics;
pub use faults::DeviceFaults;
pub use reports::Reports;
