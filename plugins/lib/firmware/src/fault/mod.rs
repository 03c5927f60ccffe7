//! Faults on demand. The emulator counts each match, and says when a rule's trigger fires.
//!
//! May import: `error`, `trace`.

mod armed;
mod effect;
mod matching;
mod rule;
mod target;

pub use armed::Faults;
pub use effect::{Raised, Tampering};
pub use target::{Fact, RequestKind, Target};
