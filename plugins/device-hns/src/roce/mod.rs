//! The half of the device that `hns_roce` drives.
//!
//! `engine` has all of it. Its objects are made and changed by `commands`, and `data` carries their
//! work.
//!
//! May import: `base`.

pub mod commands;
mod data;
pub mod engine;
mod objects;
mod ring;
