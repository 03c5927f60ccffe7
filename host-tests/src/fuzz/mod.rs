//! Fuzz targets. Each takes any bytes as a script of abuse for NICs that are set up already, and
//! panics if a plugin traps. `ci/fuzz.sh` runs them under libFuzzer.
//!
//! May import: `cable`, `efa`, `ethernet`, `hns`, `start`.

mod control;
mod efa;
mod fuzzer;
mod hns;
mod input;
mod mlx5;
mod rig;
mod virtio;

pub use fuzzer::{Fuzzer, TARGETS};
