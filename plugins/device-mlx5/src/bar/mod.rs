//! What a driver can touch: the PCI function, BAR 0 with its doorbells, and the command queue.
//!
//! May import: `function`.

mod blueflame;
mod command_queue;
pub mod gateway;
mod init_segment;
mod mailbox;
pub mod map;
pub mod pci;
mod trace;
mod uar;
