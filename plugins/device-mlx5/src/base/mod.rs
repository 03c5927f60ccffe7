//! The terms of every other room: limits, numbers, refusals, tables of objects, and the config.
//!
//! May import: nothing.

pub mod command;
pub mod config;
pub mod deadline;
pub mod error;
pub mod fields;
pub mod limits;
pub mod number;
pub mod quota;
pub mod table;
