//! What both halves of the device build on.
//!
//! May import: nothing.

pub mod command;
pub mod config;
pub mod limits;
pub mod number;
pub mod vectors;
