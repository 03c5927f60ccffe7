//! The objects of the netdev, which raw packet queue pairs use too.
//!
//! A received frame passes through the tables of [`flow`] to a TIR, which [`rss`] spreads over
//! the receive [`queues`].

pub mod flow;
mod kept_entry;
mod matching;
pub mod query;
pub mod queues;
pub mod rss;
