//! Stand-ins for the emulator, on which a plugin runs natively in unit tests.
//!
//! They move no packets and call no plugin by themselves. A test plays both the driver and the
//! emulator: it calls the plugin, and then looks at what the imports have stored.
//!
//! May import: `device`, `transport`.

mod host;
mod memory;
mod placement;

pub use self::host::{FakeHost, Key, QueuePair, SteeringTable, Virtqueue};
pub use self::memory::Memory;
pub use self::placement::{FakePlacement, Placed};
use crate::types::{Boot, Parameter};

/// For a NIC at 100 Gb/s with the address 02:00:00:00:00:01.
pub fn boot(given: &[(&str, &str)]) -> Boot {
    Boot {
        nic: "fake".into(),
        mac: 0x0200_0000_0001,
        bits_per_second: 100_000_000_000,
        parameters: parameters(given),
        log_level: 0,
        after_crash: false,
    }
}

/// A plugin's parameters, or the keys of a fault, from names and values.
pub fn parameters(given: &[(&str, &str)]) -> Vec<Parameter> {
    given
        .iter()
        .map(|&(name, value)| Parameter { name: name.into(), value: value.into() })
        .collect()
}
