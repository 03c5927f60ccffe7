//! Fuzz targets. Each prepares a scene once, and then takes any bytes as a script of abuse for it.
//! It panics at a fault. `bin/fuzz` runs them, and puts the scene back after each input.
//!
//! May import: `cable`, `efa`, `endpoint`, `eswitch`, `ethernet`, `hns`, `start`, `subnet`,
//! `test_plugin`.

mod captures;
mod commands;
mod control;
mod efa;
mod hns;
mod imports;
mod input;
mod journal;
mod key_model;
mod keys;
mod management;
mod offloads;
mod rig;
mod stage;
mod steering;
mod tags;
mod targets;
mod traffic;
mod virtio;

pub use stage::Scene;
pub use targets::TARGETS;
