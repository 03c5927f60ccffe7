//! RoCE's commands: those of its ring in `plain`, and those that come by mailbox in `mailbox`.
//!
//! May import: `engine`.

mod capabilities;
mod counters;
pub mod letter;
pub mod mailbox;
mod parameters;
pub mod plain;
mod transition;
