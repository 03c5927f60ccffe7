//! Signatures and encryption, between a key's memory and the wire.
//!
//! A `codec` turns one unit of bytes into another, by `signature` or `cipher`. A `view` lays up to
//! three of them over memory, and serves any range of the result.
//!
//! May import: `access`.

mod cipher;
mod codec;
mod signature;
mod view;

pub use signature::Flaw;
pub use view::{Backing, Conversion};
