//! Serves a live engine to QEMU and to the network. Beside the engine's workers, these threads run:
//!
//! - Each QEMU has one in `vfio`, because the `vfio_user` server blocks. It answers QEMU with the
//!   help of `config_space` and `interrupts`, and begins the work that a doorbell asks for.
//! - The main thread is the `event_loop`. It tends the switch, and moves the frames of each `port`.
//! - Each of the `clients` of `control` has one, and so has each `recording`.
//!
//! May import: `config`.

mod clients;
mod config_space;
mod control;
mod event_loop;
mod interrupts;
mod lifetime;
mod port;
mod ram_check;
mod recording;
pub mod request;
mod seccomp;
mod socket_file;
mod vfio;

pub use lifetime::Server;
pub use recording::{Condition, Order, Recording};
