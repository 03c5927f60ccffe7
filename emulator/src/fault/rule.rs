//! What a rule of any kind has.

use std::fmt;

use anyhow::Result;

use super::keys::RuleKeys;
use super::trigger::Trigger;
use crate::base::record::Record;

pub struct Rule {
    id: u32,
    /// As given, for listings.
    text: String,
    trigger: Trigger,
}

impl Rule {
    /// Takes the trigger's keys, and leaves the others.
    pub fn parse(id: u32, keys: &mut RuleKeys) -> Result<Self> {
        Ok(Self { id, text: keys.summary(), trigger: Trigger::parse(keys)? })
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_unconditional(&self) -> bool {
        self.trigger.is_unconditional()
    }

    /// Counts a match.
    pub fn fires(&mut self) -> bool {
        self.trigger.fires()
    }

    pub fn describe(&self) -> Record {
        Record::of("id", self.id).join(self.trigger.describe()).with("rule", self.text.as_str())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "fault {}: {}", self.id, self.text)
    }
}
