//! Captures as bytes: pcap and pcapng, and the records in which they hold InfiniBand.
//!
//! May import: `net`.

mod erf;
mod reader;

pub use erf::record as erf_record;
pub use reader::{CaptureReader, CapturedFrame, OPENINGS};
