//! Bit fields and wire formats that the emulator and its plugins share.
//!
//! Each field is declared once with [`layout!`], in the notation of the document that it comes
//! from, and read or written through the constant that results. Everything is big-endian.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod cm;
mod field;
pub mod inet;
mod layout;
pub mod roce;
#[doc(hidden)]
pub mod traffic_source;

pub use field::{Field, Region, Value};
pub use layout::{Layout, Role, Span, stray_bit};
