//! What the firmware of every RDMA device needs, whoever its vendor.
//!
//! | For | Modules |
//! |---|---|
//! | Objects | [`number`], [`table`], [`quota`], [`listing`] |
//! | Guest memory | [`pages`], [`ring`], [`producer`] |
//! | Commands | [`mod@error`], [`checker`], [`trace`], [`fault`] |
//! | Ethernet filters | [`steering`] |
//! | Work that waits | [`timer`], [`periods`] |
//!
//! The guest is untrusted: nothing here panics, loops or grows without bound on what it gives.

#![forbid(unsafe_code)]

pub mod checker;
pub mod error;
pub mod fault;
pub mod listing;
pub mod number;
pub mod pages;
pub mod periods;
pub mod producer;
pub mod quota;
pub mod ring;
pub mod steering;
pub mod table;
pub mod timer;
pub mod trace;
