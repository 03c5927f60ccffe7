//! A line of the table.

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

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
