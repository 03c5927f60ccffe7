//! Fuzz targets. Each takes any bytes as a script of abuse for NICs that are set up already, and
//! panics if a plugin traps. `ci/fuzz.sh` runs them under libFuzzer.
//!
//! May import: `cable`, `efa`, `endpoint`, `eswitch`, `ethernet`, `hns`, `start`, `subnet`.

mod control;
mod efa;
mod fuzzer;
mod hns;
mod input;
mod journal;
mod management;
mod mlx5;
mod offloads;
mod rig;
mod steering;
mod virtio;

pub use fuzzer::{Fuzzer, TARGETS};
