//! `wasmnic ctl`: the requests, and the client that sends them.
//!
//! On the socket, each request is a line of JSON, and so is its reply.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Subcommand, ValueEnum};
use serde::{Deserialize, Serialize};
use wasmnic::Record;

use crate::run_folder::RunFolder;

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
    StartTrace { file: PathBuf },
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

impl Request {
    pub fn send(mut self, folder: &RunFolder) -> Result<Vec<Record>> {
        self.make_paths_absolute()?;
        let socket = folder.join(SOCKET.as_ref());
        let mut stream = UnixStream::connect(&socket).with_context(|| {
            format!("no emulator answers at {}; --dir names its folder", socket.display())
        })?;
        // An emulator that hangs up early has said why.
        _ = stream.write_all((serde_json::to_string(&self)? + "\n").as_bytes());
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line).context("the emulator gave no reply")?;
        match serde_json::from_str(&line).context("the emulator gave no reply")? {
            Reply::Ok(records) => Ok(records),
            Reply::Error(message) => Err(anyhow!(message)),
        }
    }

    /// The emulator has a working folder of its own.
    fn make_paths_absolute(&mut self) -> Result<()> {
        match self {
            Self::Inject { file, .. } | Self::StartCapture { file } | Self::StartTrace { file } => {
                *file = path::absolute(&file)?;
            }
            Self::AddFault { keys } => {
                for (_, file) in keys.iter_mut().filter(|(key, _)| key == "capture") {
                    *file = path::absolute(&file)?.to_string_lossy().into_owned();
                }
            }
            _ => {}
        }
        Ok(())
    }
}
