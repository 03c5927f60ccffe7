//! Where each field lies, and the numbers that go into fields.
//!
//! A place is `(byte, bit, width)`, and all is little-endian. Structures and fields carry the names
//! that Linux gives them, without its prefixes, so that `tests/kernel_headers` can hold every one
//! against the driver's headers.
//!
//! The layouts are also the list of what a driver may set: a command with any other bit is refused.
//! `tests/fields.rs` holds each `ignored` field against `docs/efa.md`.

use wasmnic_spec::Layout;

mod commands;
mod entries;
mod features;
mod numbers;
mod registers;

pub use self::{commands::*, entries::*, features::*, numbers::*, registers::*};

/// Every layout that the device uses.
pub fn all() -> impl Iterator<Item = &'static Layout> {
    [commands::LAYOUTS, entries::LAYOUTS, features::LAYOUTS, registers::LAYOUTS]
        .into_iter()
        .flatten()
}
