//! A small mlx5 driver that works the real plugins: through the engine, with plain memory and
//! virtual time, or through the socket of a `wasmnic serve`. It panics where a real driver would
//! report an error, unless a test wants the status.
//!
//! ```text
//! let network = Network::new();
//! let (a, b) = (network.add_nic(0), network.add_nic(1));
//! let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
//! here.qp.send(Work::write(here.region.piece(0, 64), there.region.piece(0, 64)));
//! assert_eq!(here.wait().syndrome, 0);
//! ```

mod address;
mod cable;
mod command;
mod completion;
mod counters;
mod driver;
pub mod efa;
mod endpoint;
mod eswitch;
mod ethernet;
mod event;
mod function;
pub mod fuzz;
pub mod hns;
mod key;
mod network;
pub mod opcode;
mod pages;
mod queue_pair;
mod ram;
mod ring;
mod server;
mod socket;
mod start;
pub mod subnet;
mod test_plugin;
mod work;

pub use address::Address;
pub use cable::{Cable, Packet};
pub use command::Refused;
pub use completion::{Completion, Cq, syndrome};
pub use driver::Driver;
pub use endpoint::Endpoint;
pub use eswitch::Eswitch;
pub use event::Event;
pub use key::{Piece, Region};
pub use mlx5_layout as layout;
pub use network::Network;
pub use queue_pair::{Kind, Link, Qp, Srq};
pub use ram::Ram;
pub use server::{Server, status_kib};
pub use test_plugin::test_plugin;
pub use work::Work;
