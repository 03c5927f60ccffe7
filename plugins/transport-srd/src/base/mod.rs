//! What requester and responder share.
//!
//! May import: nothing.

pub mod config;
pub mod outbox;
pub mod packet;
pub mod refusal;
pub mod span;
pub mod time;
