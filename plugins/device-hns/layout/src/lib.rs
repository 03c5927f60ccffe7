//! Where each field lies, and nothing else.
//!
//! A place is `(bit offset, width)` or `(byte, bit, width)`, counted from the least significant bit
//! of the first byte. Structures and fields carry the names that Linux gives them, without their
//! prefixes, so that one search finds both sides. `tests/kernel_headers` holds every one against
//! the drivers' sources. An address that Linux splits into a low and a high part is one field here.
//!
//! The contexts are also the list of what a driver may set: one with any other bit is refused.

use wasmnic_spec::Layout;

mod capabilities;
mod commands;
mod contexts;
mod entries;
mod ethernet;
mod opcodes;

pub use self::{capabilities::*, commands::*, contexts::*, entries::*, ethernet::*, opcodes::*};

/// Every layout that the device uses.
pub fn all() -> impl Iterator<Item = &'static Layout> {
    [
        capabilities::LAYOUTS,
        commands::LAYOUTS,
        contexts::LAYOUTS,
        entries::LAYOUTS,
        ethernet::LAYOUTS,
    ]
    .into_iter()
    .flatten()
}
