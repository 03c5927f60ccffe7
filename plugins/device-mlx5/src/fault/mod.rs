//! Faults on demand. The emulator counts each match, and says when a rule's trigger fires.
//!
//! May import: `function`.

pub mod armed;
pub mod rule;
