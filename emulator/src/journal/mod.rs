//! The journal: all that enters the engine and a hash of all that leaves it, in order.
//!
//! The engine has no clock, socket or chance of its own, so the same inputs give the same outputs.
//! Whatever takes an input or gives an output tells the `tape`, which writes an `entry` to the
//! `file`, or in a replay compares it with the one there.
//!
//! May import: `base`.

pub mod entry;
mod file;
mod tape;

pub use file::{OPENING, Reader, Writer};
pub use tape::{Difference, Tape, Turn};
