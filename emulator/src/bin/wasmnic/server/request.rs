//! The requests of `wasmnic ctl`.
//!
//! On the socket, each request is a line of JSON, and so is its reply.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use serde::{Deserialize, Serialize};
use wasmnic::Record;

use super::recording::Condition;

/// No NIC's or port's socket can have this name.
pub const SOCKET: &str = "wasmnic.ctl";

#[derive(Subcommand, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Request {
    /// List the NICs and their plugins
    Nics,
    /// List the switch's ports, with their links and counters
    Ports,
    /// List a NIC's queue pairs, keys, CQs and other objects
    Objects {
        nic: String,
        /// Only this kind, such as qp, key or cq
        kind: Option<String>,
    },
    /// Show a NIC's counters
    Counters { nic: String },
    /// List what the driver checker has reported
    Reports,
    /// List the fault rules, with their matches and hits
    Faults,
    /// Add a fault rule, and print its id
    AddFault {
        /// As in a [[fault]] table: nic=nic0 effect=fail-command command=CREATE_QP times=1
        #[arg(value_name = "KEY=VALUE", required = true, value_parser = key_and_value)]
        keys: Vec<(String, String)>,
    },
    /// Remove a fault rule
    RemoveFault { id: u32 },
    /// Pull a NIC's or port's cable, or put it back
    Link { name: String, state: LinkState },
    /// Send the frames of a capture as if a NIC or port had
    Inject { name: String, file: PathBuf },
    /// Write every frame to a pcapng file
    StartCapture { file: PathBuf },
    /// Complete the capture
    StopCapture,
    /// Write a trace: JSON lines if the file's name ends in .jsonl or .json, or else text
    StartTrace {
        file: PathBuf,
        /// Keep only the lines that meet all of these, such as event=command,report or source!=nic1
        #[arg(value_name = "CONDITION")]
        #[serde(default)]
        filter: Vec<Condition>,
    },
    /// Complete the trace
    StopTrace,
    /// Load a NIC's plugins from disk again, which its driver sees as a firmware reset
    Reload { nic: String },
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkState {
    Up,
    Down,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    Ok(Vec<Record>),
    Error(String),
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
