//! Which of a rule's matches it acts on.

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

use super::keys::RuleKeys;
use crate::base::record::Record;

pub struct Trigger {
    when: When,
    most_hits: Option<u64>,
    matches: u64,
    hits: u64,
}

enum When {
    Always,
    Nth(u64),
    From(u64),
    Every(u64),
    Chance(f64, Rng),
}

impl Trigger {
    pub fn parse(keys: &mut RuleKeys) -> Result<Self> {
        let mut count = |key| match keys.number(key, 64)? {
            Some(0) => bail!("with `{key}` at 0 the rule would never act; counts start at 1"),
            count => Ok(count),
        };
        let (nth, from, every) = (count("nth")?, count("from")?, count("every")?);
        let most_hits = count("times")?;
        let when = match (nth, from, every, keys.text("probability")) {
            (None, None, None, None) => When::Always,
            (Some(nth), None, None, None) => When::Nth(nth),
            (None, Some(first), None, None) => When::From(first),
            (None, None, Some(every), None) => When::Every(every),
            (None, None, None, Some(text)) => {
                let chance: f64 = text.parse().context("`probability` is not a number")?;
                ensure!(chance > 0.0 && chance <= 1.0, "`probability` is above 0 and at most 1");
                When::Chance(chance, Rng::with_seed(keys.number("seed", 64)?.unwrap_or(0)))
            }
            _ => bail!("a rule has only one of `nth`, `from`, `every` and `probability`"),
        };
        Ok(Self { when, most_hits, matches: 0, hits: 0 })
    }

    pub fn is_unconditional(&self) -> bool {
        matches!(self.when, When::Always) && self.most_hits.is_none()
    }

    pub fn describe(&self) -> Record {
        Record::of("matches", self.matches).with("hits", self.hits)
    }

    /// Counts a match.
    pub fn fires(&mut self) -> bool {
        self.matches += 1;
        let due = match &mut self.when {
            When::Always => true,
            When::Nth(nth) => self.matches == *nth,
            When::From(first) => self.matches >= *first,
            When::Every(period) => self.matches.is_multiple_of(*period),
            When::Chance(chance, random) => random.f64() < *chance,
        };
        let fires = due && self.most_hits.is_none_or(|most| self.hits < most);
        self.hits += u64::from(fires);
        fires
    }
}
