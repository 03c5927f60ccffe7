//! Sends requests, completes them as responses arrive, and resends what was lost.
//!
//! `sending` has the state. `responses` acts on it, through `selective` and `placing`.
//!
//! May import: `gaps`, `packet`, `timing`.

mod placing;
mod responses;
mod selective;
pub mod sending;
