//! A smaller driver for hns, which works the real plugins.
//!
//! May import: `address`, `function`, `network`, `ram`.

mod driver;
mod ethernet;
mod queue_pair;

pub use driver::{Data, Hns, REGION_SIZE};
pub use ethernet::{BUFFER_SIZE, Rings};
pub use hns_layout as layout;
pub use queue_pair::{Congestion, Entry, HnsQp};
