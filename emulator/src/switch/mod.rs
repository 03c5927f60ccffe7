//! Ethernet or InfiniBand switches: their addresses, links, queues and faults, and an inbox for each port.
//!
//! One lock guards it all, and no plugin or DMA runs under that. A NIC works on its `uplink`, which
//! takes the lock twice in a round. In the `chassis` a frame passes the `faults`. Then `forwarding`
//! chooses its ports, `carriage` moves it over each `wire`, and `flow_control` pauses those. With no
//! rules, no rates and one switch, all that is one push onto an `inbox`. On InfiniBand, `relay` takes
//! the place of `forwarding` and `training` brings the links up.
//!
//! May import: `fault`, `journal`, `subnet`.

mod carriage;
mod chassis;
mod drops;
mod events;
mod fabric;
mod faults;
mod flow_control;
mod forwarding;
mod inbox;
mod link;
mod observers;
mod port;
mod relay;
mod shortlist;
mod subnet;
#[cfg(test)]
mod tests;
mod topology;
mod training;
mod uplink;
mod wire;

pub use chassis::Switch;
pub use drops::DropCause;
pub use link::{EcnSpec, LinkSpec};
pub use observers::{Arrival, ArrivalObserver, Observer, Sighting};
pub use topology::{CableSpec, FabricSpec};
pub use uplink::Uplink;
