//! Memory keys: who may use which addresses, and the bus addresses behind them.
//!
//! May import: `access`, `conversion`.

mod pages;
mod pieces;
mod quota;
mod slots;
mod table;

pub use table::{Converting, Keys};
