//! LDCP's settings: parameters in the config, and as whole numbers knobs for the driver.

use wasmnic_plugin::congestion::{Knob, Tuned};
use wasmnic_plugin::types::Boot;

/// The value of a knob that stands for a fraction of 1.
const SCALE: u32 = 1024;
const LARGEST_WINDOW: u32 = 4096;

/// Windows are in packets.
pub struct Settings {
    /// Added in each round trip without marks.
    pub alpha: f64,
    /// Taken away for each marked packet.
    pub beta: f64,
    /// The smallest window, and the step upwards below one packet.
    pub gamma: f64,
    /// What a mark leaves of a window below one packet.
    pub eta: f64,
    pub initial_window: f64,
    pub max_window: f64,
}

impl Settings {
    pub fn read(boot: &Boot) -> Result<Self, String> {
        let windows = || 1.0..=LARGEST_WINDOW.into();
        boot.read_parameters(|given| {
            Ok(Self {
                alpha: given.within("alpha", 0.001..=1.0)?.unwrap_or(1.0),
                beta: given.within("beta", 0.001..=1.0)?.unwrap_or(0.5),
                gamma: given.within("gamma", 0.001..=1.0)?.unwrap_or(0.125),
                eta: given.within("eta", 0.001..=1.0)?.unwrap_or(0.5),
                initial_window: given.within("initial_window", windows())?.unwrap_or(16.0),
                max_window: given.within("max_window", windows())?.unwrap_or(1024.0),
            })
        })
    }

    /// Each knob's name, its setting, its value for a setting of 1, and its largest value.
    fn tunable(&mut self) -> [(&'static str, &mut f64, u32, u32); 5] {
        [
            ("initial_window", &mut self.initial_window, 1, LARGEST_WINDOW),
            ("alpha_1024", &mut self.alpha, SCALE, SCALE),
            ("beta_1024", &mut self.beta, SCALE, SCALE),
            ("gamma_1024", &mut self.gamma, SCALE, SCALE),
            ("eta_1024", &mut self.eta, SCALE, SCALE),
        ]
    }

    pub fn knobs(&mut self) -> Vec<Knob> {
        Vec::from(self.tunable().map(|(name, setting, scale, most)| {
            let value = (*setting * f64::from(scale)).round() as u32;
            Knob { name: name.into(), value, least: 1, most }
        }))
    }

    pub fn turn(&mut self, Tuned { knob, value }: Tuned) {
        let (_, setting, scale, _) = &mut self.tunable()[knob as usize];
        **setting = f64::from(value) / f64::from(*scale);
    }
}
