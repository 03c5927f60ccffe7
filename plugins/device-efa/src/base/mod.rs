//! What all other folders need.
//!
//! May import: nothing.

pub mod identity;
pub mod limits;
pub mod map;
pub mod number;
pub mod queue_shape;
pub mod status;
