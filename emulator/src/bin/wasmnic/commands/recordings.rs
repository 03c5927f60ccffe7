//! The options for a capture and a trace.

use std::path::PathBuf;

use crate::server::{Condition, Order, Recording};

#[derive(clap::Args)]
pub struct Recordings {
    /// Write every frame to this pcapng file
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
    /// Write a trace: JSON lines if the name ends in .jsonl or .json, or else text
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Keep only the trace's lines that meet this, such as event=command,report or source!=nic1
    #[arg(long, value_name = "CONDITION", requires = "trace")]
    trace_filter: Vec<Condition>,
}

impl Recordings {
    pub fn orders(&self) -> Vec<Order> {
        let files = [(Recording::Capture, &self.capture), (Recording::Trace, &self.trace)];
        let order = |(what, path): (_, &Option<PathBuf>)| {
            Some(Order { what, path: path.clone()?, filter: self.trace_filter.clone() })
        };
        files.into_iter().filter_map(order).collect()
    }
}
