//! Serves an engine to QEMU and to the network.
//!
//! The engine sits under one lock, in `shared_engine`, and three kinds of thread take it:
//!
//! - Each NIC has a thread in `vfio`, because the `vfio_user` server blocks. It answers QEMU with
//!   the help of `config_space` and `interrupts`, and does the work that a doorbell starts.
//! - The main thread is the `event_loop`. It carries on with long work, wakes for the engine's
//!   timers, and moves the frames of each `port`.
//! - Each client of `control` has one.

mod capture;
mod config_space;
mod control;
mod event_loop;
mod interrupts;
mod port;
mod ram_check;
mod recorder;
mod seccomp;
mod shared_engine;
mod socket_file;
mod trace;
mod vfio;

use std::os::fd::OwnedFd;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmnic::Record;

use self::control::Control;
use self::event_loop::EventLoop;
use self::port::Port;
use self::shared_engine::SharedEngine;
use self::socket_file::SocketFile;
use crate::config::Config;
use crate::control::{Request, SOCKET};
use crate::run_folder::RunFolder;

/// Dropping it completes the capture and the trace, and removes the sockets.
pub struct Server {
    event_loop: EventLoop,
    control: Arc<Control>,
    _sockets: Vec<SocketFile>,
}

impl Server {
    /// `requests` are carried out before any guest is served.
    pub fn start(config: Config, folder: &RunFolder, requests: Vec<Request>) -> Result<Self> {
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
        let server = Self { event_loop, control: control.clone(), _sockets: sockets };
        requests.into_iter().try_for_each(|request| control.answer(request).map(drop))?;
        for ((name, listener), id) in listeners.into_iter().zip(nics) {
            vfio::spawn(name, id, engine.clone(), listener)?;
        }
        control.serve(OwnedFd::from(control_listener).into())?;
        seccomp::confine().context("cannot confine the process with seccomp")?;
        Ok(server)
    }

    /// Returns the checker's reports, after SIGINT or SIGTERM.
    pub fn run(mut self) -> Result<Vec<Record>> {
        self.event_loop.run()?;
        self.control.answer(Request::Reports)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.control.stop_capture();
        self.control.stop_trace();
    }
}

/// Each MSI-X vector takes a descriptor, and the usual soft limit is 1024.
fn raise_file_limit() -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })
        .context("cannot raise the limit on open files")
}
