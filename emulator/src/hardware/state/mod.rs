//! `Hardware`, which owns all tables of a NIC, and the steps that take several of them.
//!
//! | File | Step |
//! |---|---|
//! | `fetching` | Requests come from the device, and start |
//! | `actions` | The transport's decisions are carried out |
//! | `sending` | Queue pairs take turns at the link |
//! | `switching` | Frames cross the eswitch |
//! | `admission` | Received frames find their queue pairs |
//! | `subnet` | The agents of an InfiniBand port answer |
//! | `matching` | Sends find their tags |
//! | `placement`, `delivery` | RoCE payload, and Ethernet frames, go to guest memory |
//! | `transitions` | Queue pairs are made, change state, fail and end |
//! | `denials` | Memory was not accessible |
//! | `hardware` | The tables themselves |
//!
//! A file calls only those below it.
//!
//! May import: `queues`, `inbound`.

mod actions;
mod admission;
mod atomics;
mod delivery;
mod denials;
mod fetching;
mod hardware;
mod matching;
mod placement;
mod sending;
mod subnet;
mod switching;
mod transitions;

pub use admission::Arriving;
pub use hardware::Hardware;
pub use sending::Sending;
