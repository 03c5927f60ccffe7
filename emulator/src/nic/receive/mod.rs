//! The steps from the switch to the transport, or to a receive queue.
//!
//! May import: nothing.

mod entries;
mod sort;

pub use entries::fetch_entries;
pub use sort::sort_frames;
