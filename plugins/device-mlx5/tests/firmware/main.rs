//! The plugin on the SDK's fake host, with the test as both its driver and its emulator.
//!
//! Codes come from Linux's headers, in `linux`. WQEs, CQEs and EQEs are written and read byte by
//! byte after Linux's structures. Commands use `mlx5-layout`, which has a test against the headers.

mod commands;
mod completions;
mod driver;
mod events;
mod faults;
mod keys;
mod lifetimes;
mod linux;
mod requests;
mod steps;
mod transitions;
