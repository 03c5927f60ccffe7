//! Memory keys: who may use which addresses, and the bus addresses behind them.
//!
//! May import: `access`, `conversion`.

mod pages;
mod pieces;
mod quota;
mod slots;
mod table;
mod translation;

pub use table::Keys;
pub use translation::Converting;
