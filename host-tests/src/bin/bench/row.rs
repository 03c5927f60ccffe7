//! A line of the table.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use crate::sample::{LARGE, Pair, gbps};

pub struct Row {
    pub name: &'static str,
    pub unit: &'static str,
    pub value: f64,
    pub reference: (&'static str, f64),
    /// For the value divided by the reference.
    pub target: Target,
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Row {
    pub const HEADING: &str =
        "| Work | Result | Reference | Ratio | Target | Met |\n|---|--:|--:|--:|--:|---|";

    /// Another vendor's rate of large messages, and mlx5's.
    pub fn beside_mlx5(name: &'static str, (ours, of_mlx5): Pair) -> Self {
        let (value, reference) = (gbps(ours, LARGE), ("on mlx5", gbps(of_mlx5, LARGE)));
        Self { name, unit: "Gb/s", value, reference, target: Target::AtLeast(0.8) }
    }

    fn ratio(&self) -> f64 {
        self.value / self.reference.1
    }

    pub fn is_met(&self) -> Option<bool> {
        match self.target {
            Target::AtLeast(bound) => Some(self.ratio() >= bound),
            Target::AtMost(bound) => Some(self.ratio() <= bound),
            Target::None => None,
        }
    }

    pub fn json(&self) -> Value {
        let Self { name, unit, value, reference: (against, reference), target } = self;
        json!({
            "name": name, "unit": unit, "value": value, "reference": reference, "against": against,
            "ratio": self.ratio(), "target": target.to_string(), "met": self.is_met(),
        })
    }
}

impl Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, unit, value, reference: (against, reference), target } = self;
        let met = self.is_met().map_or("", |is_met| if is_met { "yes" } else { "NO" });
        write!(out, "| {name} | {value:.2} {unit} | {reference:.2} {against} ")?;
        write!(out, "| {:.3} | {target} | {met} |", self.ratio())
    }
}

impl Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(out, "≥ {bound}"),
            Self::AtMost(bound) => write!(out, "≤ {bound}"),
            Self::None => Ok(()),
        }
    }
}
