//! Serves an engine to QEMU and to the network.
//!
//! The engine sits under one lock, in `shared_engine`, and two kinds of thread take it:
//!
//! - Each NIC has a thread in `vfio`, because the `vfio_user` server blocks. It answers QEMU with
//!   the help of `config_space` and `interrupts`, and does the work that a doorbell starts.
//! - The main thread is the `event_loop`. It carries on with long work, wakes for the engine's
//!   timers, and moves the frames of each `port`.

mod capture;
mod config_space;
mod event_loop;
mod interrupts;
mod port;
mod ram_check;
mod shared_engine;
mod socket_file;
mod vfio;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::capture::Capture;
use self::event_loop::EventLoop;
use self::port::Port;
use self::shared_engine::SharedEngine;
use self::socket_file::SocketFile;
use crate::config::Config;
use crate::run_folder::RunFolder;

/// Dropping it removes the sockets, and then completes the capture.
pub struct Server {
    event_loop: EventLoop,
    _sockets: Vec<SocketFile>,
    _capture: Option<Capture>,
}

impl Server {
    pub fn start(config: &Config, folder: &RunFolder, capture: Option<&Path>) -> Result<Self> {
        raise_file_limit()?;
        let (mut engine, nics) = config.build_engine()?;
        let ports: Vec<_> =
            config.ports.iter().map(|port| engine.add_port(&port.name.to_string())).collect();
        let engine = Arc::new(SharedEngine::new(engine, ports.clone())?);

        // This catches signals, so it comes before anything that needs cleaning up.
        let mut event_loop = EventLoop::new(engine.clone())?;
        folder.create()?;
        for (port, id) in config.ports.iter().zip(ports) {
            event_loop.add(Port::open(port, id, folder).context(port.name.clone())?);
        }
        let mut sockets = Vec::new();
        for (nic, id) in config.nics.iter().zip(nics) {
            let (listener, file) =
                socket_file::listen(&folder.join(&nic.name.socket())).context(nic.name.clone())?;
            sockets.push(file);
            vfio::spawn(nic.name.clone(), id, engine.clone(), listener)?;
        }

        // Last, so that a server which finds its sockets taken leaves their owner's capture alone.
        let capture = capture.map(|path| Capture::start(path, &engine)).transpose()?;
        Ok(Self { event_loop, _sockets: sockets, _capture: capture })
    }

    /// Returns after SIGINT or SIGTERM.
    pub fn run(mut self) -> Result<()> {
        self.event_loop.run()
    }
}

/// Each MSI-X vector takes a descriptor, and the usual soft limit is 1024.
fn raise_file_limit() -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })
        .context("cannot raise the limit on open files")
}
