//! The plugin's parameters.

use wasmnic_plugin::types::Boot;

use super::time::MICROSECOND;

pub struct Config {
    /// The share of pieces that are held back, so that later ones overtake them.
    pub reorder: f64,
    /// The longest that one is held.
    pub longest_detour: u64,
    pub seed: u64,
    /// The bytes that a queue pair may have in flight to one other.
    pub window: u32,
}

impl Config {
    pub fn new(boot: &Boot) -> Result<Self, String> {
        boot.read_parameters(|given| {
            Ok(Self {
                reorder: given.within("reorder", 0.0..=1.0)?.unwrap_or(0.0),
                longest_detour: given.within("reorder_us", 1..=1_000_000)?.unwrap_or(1000)
                    * MICROSECOND,
                seed: given.number("seed")?.unwrap_or(0),
                window: given.within("window_kib", 1..=1 << 20)?.unwrap_or(4096) << 10,
            })
        })
    }
}
