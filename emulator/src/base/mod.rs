//! Numbers, limits and records, which every other room uses.
//!
//! May import: `wit`.

pub mod cache;
pub mod ids;
pub mod limits;
pub mod log_limit;
pub mod record;
pub mod trace;
