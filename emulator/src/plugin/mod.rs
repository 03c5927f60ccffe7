//! Wasm plugins: which exist, how they are loaded and contained, and what they may ask for.
//!
//! May import: `hardware`, `switch`.

mod congestion_imports;
mod device_imports;
mod error;
mod eswitch_imports;
mod exports;
mod instances;
mod kin;
mod kind;
mod offload_imports;
mod pci_function;
mod programs;
mod runtime;
mod sandbox;
mod spec;
mod subnet_imports;
mod transport_imports;

pub use error::{Blame, PluginError};
pub use instances::{Checksum, Congestion, Device, Plugins};
pub use kin::Kin;
pub use kind::{PluginKind, WIT};
pub use programs::Programs;
pub use runtime::Runtime;
pub use spec::{AlgorithmSpec, NicSpec, PluginSpec};
