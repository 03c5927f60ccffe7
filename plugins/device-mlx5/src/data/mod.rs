//! The data path: work entries on their way to the emulator, and its results on their way back.
//!
//! `send`, `transmit` and `receive` decode entries, and `local` runs those that the emulator cannot,
//! with `umr` and `tags`. `completion`, `frame` and `mismatch` write CQEs, and `events` reports what no CQE can.
//!
//! May import: `objects`.

pub mod completion;
pub mod events;
mod frame;
pub mod local;
mod mismatch;
pub mod receive;
pub mod send;
mod tags;
mod transmit;
mod umr;
