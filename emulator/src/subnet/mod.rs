//! What an InfiniBand subnet's manager sets and reads, in channel adapters and in switches. The
//! manager itself runs in a guest. Nothing here moves a packet.
//!
//! | File | Has |
//! |---|---|
//! | `adapter`, `switch` | The two kinds of node |
//! | `node`, `port` | The subnet management agent that both have |
//! | `tables`, `directed` | A switch's two ways of finding an exit |
//! | `performance` | The counters, and their agent |
//! | `datagram` | The packets that agents get and send |
//!
//! May import: `net`.

mod adapter;
mod datagram;
mod directed;
mod node;
mod performance;
mod port;
mod switch;
mod tables;

pub use adapter::Adapter;
pub use datagram::{Datagram, Mad};
pub use performance::{Count, Counts};
pub use switch::{Exit, SubnetSwitch};
