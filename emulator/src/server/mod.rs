//! Serves an engine to QEMU and to the network.
//!
//! The engine sits under one lock, in `shared_engine`, and three kinds of thread take it:
//!
//! - Each QEMU has a thread in `vfio`, because the `vfio_user` server blocks. It answers QEMU with
//!   the help of `config_space` and `interrupts`, and does the work that a doorbell starts.
//! - The main thread is the `event_loop`. It carries on with long work, wakes for the engine's
//!   timers, and moves the frames of each `port`.
//! - Each of the `clients` of `control` has one.
//!
//! A `recording` is written by a thread that never takes it.

mod clients;
mod config_space;
mod control;
mod event_loop;
mod interrupts;
mod port;
mod ram_check;
mod recording;
mod seccomp;
mod shared_engine;
mod socket_file;
mod vfio;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmnic::Record;

use self::control::Control;
use self::event_loop::EventLoop;
use self::port::Port;
pub use self::recording::Recording;
use self::shared_engine::SharedEngine;
use self::socket_file::SocketFile;
use crate::config::Config;
use crate::control::SOCKET;
use crate::run_folder::RunFolder;

/// Dropping it completes the capture and the trace, and removes the sockets.
pub struct Server {
    event_loop: EventLoop,
    engine: Arc<SharedEngine>,
    control: Arc<Control>,
    _sockets: Vec<SocketFile>,
}

/// What went wrong while it served.
pub struct Outcome {
    /// An error if a capture or a trace is not whole.
    pub recordings: Result<()>,
    /// Of plugins, and not asked for.
    pub crashes: Vec<String>,
    pub reports: Vec<Record>,
}

impl Server {
    /// The `recordings` begin before any guest is served.
    pub fn start(
        config: Config,
        folder: &RunFolder,
        recordings: &[(Recording, PathBuf)],
    ) -> Result<Self> {
        raise_file_limit()?;
        let (engine, nics, ports) = config.build_engine()?;
        let engine = Arc::new(SharedEngine::new(engine, ports.clone())?);

        // This catches signals, so it comes before anything that needs cleaning up.
        let mut event_loop = EventLoop::new(engine.clone())?;
        folder.create()?;
        for (port, id) in config.ports.iter().zip(ports) {
            event_loop.add(Port::open(port, id, folder).context(port.name.clone())?);
        }
        let (mut sockets, mut listeners) = (Vec::new(), Vec::new());
        for nic in &config.nics {
            let (listener, file) =
                socket_file::listen(&folder.join(&nic.name.socket())).context(nic.name.clone())?;
            sockets.push(file);
            listeners.push((nic.name.clone(), listener));
        }
        let (control_listener, file) = socket_file::listen(&folder.join(SOCKET.as_ref()))?;
        sockets.push(file);

        // After the sockets, so that a server which finds them taken leaves their owner's files alone.
        let control = Arc::new(Control::new(config, engine.clone()));
        let server = Self {
            event_loop,
            engine: engine.clone(),
            control: control.clone(),
            _sockets: sockets,
        };
        recordings.iter().try_for_each(|(what, file)| control.recordings.start(*what, file))?;
        for ((name, listener), id) in listeners.into_iter().zip(nics) {
            vfio::spawn(name, id, engine.clone(), listener, folder)?;
        }
        clients::serve(control, OwnedFd::from(control_listener).into())?;
        seccomp::confine().context("cannot confine the process with seccomp")?;
        Ok(server)
    }

    /// Returns after SIGINT or SIGTERM.
    pub fn run(mut self) -> Result<Outcome> {
        self.event_loop.run()?;
        let recordings = self.control.recordings.stop_all();
        let (crashes, reports) =
            self.engine.access(|engine, _| (engine.crashes(), engine.findings()));
        Ok(Outcome { recordings, crashes, reports })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.control.recordings.stop_all();
    }
}

/// Each MSI-X vector takes a descriptor, and the usual soft limit is 1024.
fn raise_file_limit() -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })
        .context("cannot raise the limit on open files")
}
