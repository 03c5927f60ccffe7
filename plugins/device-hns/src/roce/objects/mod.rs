//! Each kind of RoCE's objects, kept in step with the emulator's neutral one.
//!
//! May import: `ring`.

mod congestion;
pub mod cqs;
pub mod eqs;
pub mod gids;
pub mod keys;
pub mod qp;
pub mod queues;
pub mod srq;
