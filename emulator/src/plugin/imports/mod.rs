//! What plugins may ask of the emulator. An `Err` here is the plugin's crash.
//!
//! May import: `sandbox`.

mod checks;
mod congestion;
mod eswitch;
mod memory;
mod offloads;
mod port;
mod queues;
mod reports;
mod subnet;
mod transport;
