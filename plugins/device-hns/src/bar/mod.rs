//! What the driver touches: registers, doorbells, the two command rings and the mailbox.
//!
//! May import: `function`.

mod command_ring;
mod dispatch;
mod mailbox;
pub mod map;
pub mod pci;
mod reset;
mod trace;
