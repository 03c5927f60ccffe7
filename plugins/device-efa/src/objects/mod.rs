//! All that the driver has made.
//!
//! May import: `base`.

pub mod ahs;
pub mod cq;
pub mod eq;
mod function;
pub mod listing;
pub mod qp;
pub mod started;
pub mod stats;
pub mod work_ring;

pub use function::Function;
