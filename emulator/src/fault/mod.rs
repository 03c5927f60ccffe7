//! Faults on demand. A rule has a match, a trigger and an effect, all given as keys and values.
//!
//! Wire faults are carried out by the switch. What a device's faults are is its plugin's to say,
//! so only their triggers are here.

mod keys;
mod trigger;
mod wire;

pub use keys::RuleKeys;
pub use trigger::Trigger;
pub use wire::{Effect, WireFault};

use crate::record::Record;

/// What a rule of any kind has.
pub struct Rule {
    pub id: u32,
    /// As given, for listings.
    pub text: String,
    pub trigger: Trigger,
}

impl Rule {
    pub fn describe(&self) -> Record {
        Record::of("id", self.id)
            .with("matches", self.trigger.matches)
            .with("hits", self.trigger.hits)
            .with("rule", self.text.as_str())
    }
}
