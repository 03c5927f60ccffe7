//! DCQCN's settings. Each is both a parameter in the config and a knob for the driver.

use wasmnic_plugin::congestion::Knob;
use wasmnic_plugin::types::{Boot, Instant};

/// The value that stands for 1 in `alpha_retention` and `initial_alpha`.
pub const ALPHA_SCALE: f64 = 1024.0;

pub const MEGA: f64 = 1e6;

/// The knobs count microseconds.
pub fn micros(count: u32) -> Instant {
    Instant::from(count) * 1_000
}

macro_rules! knobs {
    ($($(#[$doc:meta])* $name:ident = $default:literal in $least:literal..=$most:literal,)*) => {
        pub struct Knobs {
            $($(#[$doc])* pub $name: u32,)*
        }

        impl Knobs {
            pub fn read(boot: &Boot) -> Result<Self, String> {
                boot.read_parameters(|given| {
                    Ok(Self {
                        $($name: given.within(stringify!($name), $least..=$most)?.unwrap_or($default),)*
                    })
                })
            }

            pub fn describe(&self) -> Vec<Knob> {
                vec![$(
                    Knob { name: stringify!($name).into(), value: self.$name, least: $least, most: $most }
                ),*]
            }

            pub fn turn(&mut self, position: u32, value: u32) {
                *[$(&mut self.$name),*][position as usize] = value;
            }
        }
    };
}

knobs! {
    /// Between two notifications that the receiver sends for one queue pair.
    cnp_interval_us = 50 in 0..=4095,
    /// Between two cuts of the rate.
    decrease_interval_us = 50 in 0..=1_000_000,
    /// The rate rises after this long without a cut.
    increase_interval_us = 55 in 1..=131_071,
    /// It also rises after this many units of 64 bytes.
    increase_bytes_64 = 32_767 in 1..=32_767,
    /// Rises that only return towards the rate before the cut.
    recovery_steps = 5 in 1..=31,
    additive_mbps = 40 in 1..=100_000,
    hyper_mbps = 200 in 1..=100_000,
    min_rate_mbps = 10 in 1..=100_000,
    /// The share of the rate that a cut leaves at least.
    min_decrease_percent = 50 in 1..=100,
    /// Alpha, the estimate of congestion, decays once in this time.
    alpha_interval_us = 55 in 1..=131_071,
    /// How much of alpha each update keeps, of 1024.
    alpha_retention = 1020 in 0..=1023,
    initial_alpha = 1023 in 1..=1023,
    /// What a rate never exceeds. 0 stands for the link's.
    max_rate_mbps = 0 in 0..=1_000_000,
}
