//! Carries out the pieces that peers send, each at most once, and answers every one.
//!
//! May import: `base`.

mod ledger;
mod serving;

pub use serving::Responder;
