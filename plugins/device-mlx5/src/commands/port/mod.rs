//! The commands of the port: its link, its addresses, its registers and its counters.
//!
//! May import: nothing.

pub mod congestion;
pub mod counters;
pub mod gid;
pub mod infiniband;
pub mod registers;
pub mod vport;
