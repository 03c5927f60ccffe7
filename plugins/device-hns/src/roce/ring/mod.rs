//! One ring in guest memory, and the page tables that lead to it.
//!
//! May import: nothing.

pub mod cq;
pub mod cursor;
pub mod eq;
pub mod event;
pub mod page_table;
