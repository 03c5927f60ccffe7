//! The half of the device that `hclge` and `hns3` drive.
//!
//! `port` has all of it, and `commands` the table of what changes it. A frame leaves through
//! `transmit`. One that arrives passes `filter` and `rss`, and lands in `receive`.
//!
//! May import: `base`.

pub mod commands;
mod descriptors;
mod filter;
mod identity;
mod interrupts;
pub mod port;
mod receive;
mod rings;
mod rss;
mod statistics;
mod transmit;
