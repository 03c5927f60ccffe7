//! Guests that were saved halfway through their boot, for later runs to start from.
//!
//! Without KVM most of a boot is the same seconds of work every time. So a [`template`] guest does
//! it once, with no NIC and none of the user's files, and QEMU saves it in a [`mod@file`] on the
//! cache's [`shelf`]. A run gives the same board its NIC and loads that file. The guest then finds
//! the NIC on its bus, and the driver probes it as in any boot.
//!
//! May import: `board`, `initramfs`, `kernel_log`, `streams`.

mod file;
mod shelf;
mod template;

pub use file::Snapshot;
pub use shelf::Shelf;
pub use template::{Drivers, Template};
