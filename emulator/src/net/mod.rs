//! Frames and their formats. Nothing here knows about queues or plugins' instances.
//!
//! May import: `base`.

mod address;
mod arbiter;
pub mod checksum;
mod crc;
pub mod decode;
pub mod ecn;
mod encapsulation;
mod endpoints;
mod envelope;
mod flow;
#[cfg(target_arch = "x86_64")]
mod folding;
mod frame;
mod headers;
mod icrc;
pub mod infiniband;
mod link_layer;
pub mod merge;
pub mod offload;
mod pause;
mod priority;
pub mod reshaping;
pub mod rss;
mod tunnel;

pub use address::{Cast, Ip, Mac, Station};
pub use arbiter::Arbiter;
pub use crc::Crc;
pub use envelope::Envelope;
pub use flow::flow_of;
pub use frame::{Course, Echo, Frame, FramePool, Notes, SHORTEST as SHORTEST_FRAME, Telemetry};
pub use headers::{Headers, IpHeader, Route};
pub use icrc::{PayloadCheck, Recipe};
pub use link_layer::LinkLayer;
pub use pause::{FlowControlCounts, Pause, PauseCounts};
pub use priority::{Dcb, PRIORITIES, Priority, PrioritySet};
pub use tunnel::{Tunnel, TunnelKind};
