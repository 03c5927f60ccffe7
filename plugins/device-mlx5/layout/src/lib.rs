//! Where each field lies, and nothing else.
//!
//! A place is `(bit offset, width)`, counted from the most significant bit of the first byte.
//! Structures and fields carry the names that Linux gives them, so that one search finds both
//! sides, and so that `tests/kernel_headers` can hold every one against the guests' headers.
//!
//! The layouts are also the list of what a driver may set: a command with any other bit is refused.
//! `tests/fields.rs` holds each `ignored` field against `docs/fields.md`, and each other against the
//! plugin's source.

use wasmnic_spec::Layout;

mod capabilities;
mod commands;
mod contexts;
mod conversions;
mod devx;
mod entries;
mod eswitch;
mod ethernet;
mod firmware;
mod infiniband;
mod port;
mod priorities;
mod rates;
mod steering;
mod tags;

pub use self::{
    capabilities::*, commands::*, contexts::*, conversions::*, devx::*, entries::*, eswitch::*,
    ethernet::*, firmware::*, infiniband::*, port::*, priorities::*, rates::*, steering::*,
    tags::*,
};

/// Every layout that the device uses.
pub fn all() -> impl Iterator<Item = &'static Layout> {
    [
        capabilities::LAYOUTS,
        commands::LAYOUTS,
        contexts::LAYOUTS,
        conversions::LAYOUTS,
        devx::LAYOUTS,
        entries::LAYOUTS,
        eswitch::LAYOUTS,
        firmware::LAYOUTS,
        ethernet::LAYOUTS,
        infiniband::LAYOUTS,
        port::LAYOUTS,
        priorities::LAYOUTS,
        rates::LAYOUTS,
        steering::LAYOUTS,
        tags::LAYOUTS,
    ]
    .into_iter()
    .flatten()
}
