//! A `[[fault]]` table. The engine and the device plugin say what its keys mean.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use toml::{Spanned, Value};
use wasmnic::Engine;

use super::plugin::text;
use super::source::{Place, Source};
use crate::files::capture_file;

pub type FaultTable = BTreeMap<Spanned<String>, Value>;

pub struct Fault {
    keys: Vec<(String, String)>,
    /// One for each key.
    places: Vec<Place>,
    place: Place,
    /// The file that its frames came from.
    pub(super) capture: Option<PathBuf>,
}

impl Fault {
    pub(super) fn new(table: Spanned<FaultTable>, source: &Source) -> Result<Self> {
        let place = source.place(&table);
        let mut fault = Self { keys: Vec::new(), places: Vec::new(), place, capture: None };
        for (key, value) in table.into_inner() {
            let place = source.place(&key);
            let mut pair = [(key.into_inner(), text(value).context(place.clone())?)];
            let capture = capture_file::inline_in_rule(&mut pair, |file| source.beside(file))
                .context(place.clone())?;
            fault.capture = fault.capture.or(capture);
            fault.keys.extend(pair);
            fault.places.push(place);
        }
        Ok(fault)
    }

    pub(super) fn place_of(&self, key: &str) -> Option<&Place> {
        self.keys.iter().position(|(name, _)| name == key).map(|position| &self.places[position])
    }

    /// A refusal points at the first key that it names.
    pub fn add_to(&self, engine: &Engine) -> Result<()> {
        engine.add_fault(Duration::ZERO, &self.keys).map(drop).map_err(|cause| {
            let message = cause.to_string();
            let named = message.split('`').skip(1).step_by(2).find_map(|key| self.place_of(key));
            cause.context(named.unwrap_or(&self.place).clone())
        })
    }
}
