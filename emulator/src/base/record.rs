//! Named values in a fixed order: a line of a trace, or a row of a listing.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::wit::diagnostics;

/// Shows as `name=value` pairs, and serialises as a map.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Record(IndexMap<String, Value>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Number(u64),
    Text(String),
}

impl Record {
    pub fn of(name: &str, value: impl Into<Value>) -> Self {
        Self::default().with(name, value)
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        self.0.shift_remove(name);
        self
    }

    /// Appends the other's fields. One whose name is taken is left out.
    #[must_use]
    pub fn join(mut self, other: Self) -> Self {
        for (name, value) in other.0 {
            self.0.entry(name).or_insert(value);
        }
        self
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        match self.get(name)? {
            Value::Number(number) => Some(*number),
            Value::Text(_) => None,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl From<Vec<diagnostics::Field>> for Record {
    fn from(fields: Vec<diagnostics::Field>) -> Self {
        let fields = fields.into_iter().map(|field| match field.value {
            diagnostics::Value::Number(number) => (field.name, number.into()),
            diagnostics::Value::Text(text) => (field.name, text.into()),
        });
        Self(fields.collect())
    }
}

impl Value {
    /// For what is read in hex, and for 64-bit values, which many JSON readers would round.
    pub(crate) fn hex(number: impl fmt::LowerHex) -> Self {
        Self::Text(format!("{number:#x}"))
    }
}

macro_rules! values_from {
    ($case:ident: $($kind:ty),*) => {$(
        impl From<$kind> for Value {
            fn from(value: $kind) -> Self {
                Self::$case(value.into())
            }
        }
    )*};
}

values_from!(Number: bool, u8, u16, u32, u64);
values_from!(Text: &str, String);

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let needs_quotes = |c: char| !c.is_ascii_graphic() || c == '"';
        for (position, (name, value)) in self.0.iter().enumerate() {
            write!(f, "{}{}=", if position == 0 { "" } else { " " }, name.escape_debug())?;
            match value {
                Value::Text(text) if text.contains(needs_quotes) => write!(f, "{text:?}")?,
                plain => write!(f, "{plain}")?,
            }
        }
        Ok(())
    }
}
