//! A learning Ethernet switch: its addresses, its links, its faults, and a queue for each port.
//!
//! One lock guards it all, and no plugin or DMA runs under that. A NIC works on its `uplink`, which
//! takes the lock twice in a round. In the `chassis` a frame passes the `faults`, and in the
//! `fabric` its sender's `link`, the choice of port, and that port's link and `inbox`. With no
//! rules and no shaped links, that is one push onto a queue.
//!
//! May import: `fault`, `journal`.

mod chassis;
mod drops;
mod fabric;
mod faults;
mod inbox;
mod link;
mod observers;
mod pace;
mod port;
mod shortlist;
mod transit;
mod uplink;

pub use chassis::Switch;
pub use drops::DropCause;
pub use link::{EcnSpec, LinkSpec};
pub use observers::{Arrival, ArrivalObserver, Observer, Sighting};
pub use uplink::Uplink;
