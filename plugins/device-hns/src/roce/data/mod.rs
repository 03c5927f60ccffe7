//! The data path: work entries on their way to the emulator, and its results on their way back.
//!
//! `send` and `receive` decode entries, `completion` writes CQEs, and `events` reports what no CQE
//! can.
//!
//! May import: `objects`.

pub mod completion;
pub mod events;
pub mod receive;
pub mod send;
