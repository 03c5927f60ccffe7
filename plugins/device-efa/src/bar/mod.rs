//! What the driver touches.
//!
//! May import: `commands`.

mod admin_queue;
mod aenq;
pub mod doorbells;
pub mod pci;
mod registers;

pub use registers::Registers;
