//! The function: the owner of all that a driver has made, from its start to its teardown.
//!
//! Only this room sees the whole. It lends each step of the data path (`traffic`) and each command's
//! handler (`dispatch`) the parts that it works on.
//!
//! May import: `commands`.

pub mod dispatch;
pub mod faults;
pub mod listing;
pub mod state;
mod traffic;
