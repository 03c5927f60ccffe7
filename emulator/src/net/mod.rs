//! Frames and their formats. Nothing here knows about queues or plugins' instances.
//!
//! May import: `base`.

mod address;
pub mod checksum;
mod crc;
pub mod decode;
pub mod ecn;
mod encapsulation;
mod endpoints;
mod envelope;
#[cfg(target_arch = "x86_64")]
mod folding;
mod frame;
mod headers;
mod icrc;
pub mod offload;
pub mod rss;

pub use address::{Cast, Ip, Mac};
pub use crc::Crc;
pub use envelope::Envelope;
pub use frame::{Echo, Frame, FramePool, SHORTEST as SHORTEST_FRAME};
pub use headers::{Headers, IpHeader, Route};
pub use icrc::{PayloadCheck, Recipe};
