//! A `[[fault]]` table. The engine and the device plugin say what its keys mean.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use toml::{Spanned, Value};
use wasmnic::Engine;

use super::plugin::text;
use super::source::{Place, Source};
use crate::capture_file;

pub type FaultTable = BTreeMap<Spanned<String>, Value>;

pub struct Fault {
    keys: Vec<(String, String)>,
    /// One for each key.
    places: Vec<Place>,
    place: Place,
}

impl Fault {
    pub(super) fn new(table: Spanned<FaultTable>, source: &Source) -> Result<Self> {
        let mut fault = Self { keys: Vec::new(), places: Vec::new(), place: source.place(&table) };
        for (key, value) in table.into_inner() {
            let place = source.place(&key);
            let mut pair = [(key.into_inner(), text(value).context(place.clone())?)];
            capture_file::inline_in_rule(&mut pair, |file| source.beside(file))
                .context(place.clone())?;
            fault.keys.extend(pair);
            fault.places.push(place);
        }
        Ok(fault)
    }

    /// A refusal points at the first key that it names.
    pub fn add_to(&self, engine: &mut Engine) -> Result<()> {
        engine.add_fault(Duration::ZERO, &self.keys).map(drop).map_err(|cause| {
            let message = cause.to_string();
            let position = |name| self.keys.iter().position(|(key, _)| key == name);
            let named = message.split('`').skip(1).step_by(2).find_map(position);
            cause.context(named.map_or(&self.place, |position| &self.places[position]).clone())
        })
    }
}
