//! Guest RAM, the keys that lead to it, and the copying between it and frames.
//!
//! May import: `net`, `journal`.

mod access;
mod ascending;
mod backed_bar;
mod bus;
mod conversion;
mod converted;
mod dma;
mod keys;
mod ram;
mod virtqueues;

pub use access::{Denied, Hole, User};
pub use backed_bar::BackedBar;
pub use conversion::Conversion;
pub use dma::Dma;
pub use keys::Keys;
pub use ram::{GuestMemory, Unmapped};
pub use virtqueues::Virtqueues;
