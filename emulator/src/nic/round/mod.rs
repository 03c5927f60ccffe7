//! `Nic`, with all the ways into it: a guest's accesses, a round of work, and control requests.
//!
//! May import: `send`, `receive`.

mod access;
mod faults;
mod function;
mod inspect;
mod reports;
mod steps;

pub use function::Nic;
pub use inspect::Page;
