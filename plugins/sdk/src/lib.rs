//! The SDK for wasmnic plugins.
//!
//! A plugin is a plain Rust type that implements the trait of its kind, and one macro call that
//! makes a component of it. Its imports reach it through a trait too, so the same source runs
//! natively in unit tests, on the hosts of `fake`. The `log` crate's macros and panic messages reach
//! the emulator's log.
//!
//! | Kind | Trait | Macro |
//! |---|---|---|
//! | device | [`device::Device`] | [`export_device!`] |
//! | transport | [`transport::Transport`] | [`export_transport!`] |
//! | ICRC | [`icrc::Icrc`] | [`export_icrc!`] |
//! | congestion | [`congestion::Congestion`] | [`export_congestion!`] |

#[doc(hidden)]
pub mod bindings;
pub mod congestion;
pub mod device;
#[cfg(not(target_arch = "wasm32"))]
pub mod fake;
pub mod icrc;
mod imports;
mod parameters;
#[doc(hidden)]
pub mod runtime;
pub mod transport;
pub mod types;

pub use parameters::Parameters;
