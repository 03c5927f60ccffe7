//! Faults on demand. A rule has a match, a trigger and an effect, all given as keys and values.
//!
//! Wire faults are carried out by the switch. What a device's faults are is its plugin's to say,
//! so only their triggers are here.
//!
//! May import: `net`.

mod keys;
mod rule;
mod trigger;
mod wire;

pub use keys::RuleKeys;
pub use rule::Rule;
pub use wire::{Effect, WireFault};
