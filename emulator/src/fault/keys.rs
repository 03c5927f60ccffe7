//! The keys of a rule, each of which must be used exactly once.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

const SHOWN_CHARACTERS: usize = 60;

pub struct RuleKeys(BTreeMap<String, String>);

impl RuleKeys {
    pub fn new(keys: &[(String, String)]) -> Result<Self> {
        let mut map = BTreeMap::new();
        for (key, value) in keys {
            ensure!(map.insert(key.clone(), value.clone()).is_none(), "`{key}` is given twice");
        }
        Ok(Self(map))
    }

    pub fn summary(&self) -> String {
        let pairs = self.0.iter().map(|(key, value)| format!("{key}={value:.SHOWN_CHARACTERS$}"));
        Vec::from_iter(pairs).join(" ")
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// A name, in whichever case and with hyphens or underscores.
    pub fn word(&mut self, key: &str) -> Option<String> {
        self.text(key).map(|word| word.to_lowercase().replace('_', "-"))
    }

    /// In decimal or with `0x`, and no wider than `bits`.
    pub fn number(&mut self, key: &str, bits: usize) -> Result<Option<u64>> {
        let Some(text) = self.text(key) else { return Ok(None) };
        let number = parse_number(&text).with_context(|| format!("`{key}` is not a number"))?;
        ensure!(u128::from(number) >> bits == 0, "`{key}` has {bits} bits, too few for {text}");
        Ok(Some(number))
    }

    pub fn required(&mut self, key: &str, bits: usize) -> Result<u64> {
        self.number(key, bits)?.with_context(|| format!("this effect needs the key `{key}`"))
    }

    pub fn duration(&mut self, key: &str) -> Result<u64> {
        let duration = self.required(key, 32)?;
        ensure!(duration > 0, "with `{key}` at 0 the rule would have no effect");
        Ok(duration)
    }

    pub fn rest(self) -> Vec<(String, String)> {
        self.0.into_iter().collect()
    }

    pub fn finish(self) -> Result<()> {
        match self.0.into_keys().next() {
            Some(key) => bail!("this kind of rule has no key `{key}`"),
            None => Ok(()),
        }
    }
}

pub fn parse_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
