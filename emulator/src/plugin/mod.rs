//! Wasm plugins: which exist, how they are loaded and contained, and what they may ask for.
//!
//! May import: `hardware`, `switch`.

mod error;
mod exports;
mod imports;
mod instances;
mod kin;
mod kind;
mod pci_function;
mod programs;
mod runtime;
mod sandbox;
mod spec;

pub use error::{Blame, PluginError};
pub use instances::{Checksum, Congestion, Device, Plugins};
pub use kin::Kin;
pub use kind::{PluginKind, WIT};
pub use programs::Programs;
pub use runtime::Runtime;
pub use spec::{AlgorithmSpec, NicSpec, PluginSpec};
