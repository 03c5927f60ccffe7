//! Faults on demand. The emulator counts each match, and says when a rule's trigger fires.
//!
//! May import: `error`.

mod armed;
mod rule;
mod target;

pub use armed::Faults;
pub use rule::Tampering;
pub use target::{Raised, RequestKind, Target};
