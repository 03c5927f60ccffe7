//! Answers `wasmnic ctl`, with a thread for each client.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use wasmnic::Record;

use super::recorder::Recorder;
use super::shared_engine::SharedEngine;
use super::{capture, trace};
use crate::capture_file;
use crate::config::Config;
use crate::control::{LinkState, Reply, Request};

const MAX_REQUEST_BYTES: u64 = 1 << 20;
const MAX_CLIENTS: usize = 64;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_secs(1);

pub struct Control {
    config: Config,
    engine: Arc<SharedEngine>,
    capture: Mutex<Option<Recorder>>,
    trace: Mutex<Option<Recorder>>,
}

impl Control {
    pub fn new(config: Config, engine: Arc<SharedEngine>) -> Self {
        Self { config, engine, capture: Mutex::default(), trace: Mutex::default() }
    }

    pub fn serve(self: Arc<Self>, listener: UnixListener) -> Result<()> {
        let accept_forever = move || {
            let clients = Arc::new(());
            for stream in listener.incoming() {
                let (control, seat) = (self.clone(), clients.clone());
                let started = stream.map_err(anyhow::Error::from).and_then(|stream| {
                    ensure!(
                        Arc::strong_count(&clients) <= MAX_CLIENTS + 1,
                        "over {MAX_CLIENTS} clients"
                    );
                    Ok(thread::Builder::new()
                        .spawn(move || drop((control.converse(&stream), seat)))?)
                });
                if let Err(error) = started {
                    log::warn!("turned a control client away: {error}");
                    thread::sleep(PAUSE_AFTER_FAILED_ACCEPT);
                }
            }
        };
        thread::Builder::new().name("control".into()).spawn(accept_forever)?;
        Ok(())
    }

    fn converse(&self, mut stream: &UnixStream) -> Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let mut line = Vec::new();
            let length = reader.by_ref().take(MAX_REQUEST_BYTES).read_until(b'\n', &mut line)?;
            if length == 0 {
                return Ok(());
            }
            let is_whole = (length as u64) < MAX_REQUEST_BYTES;
            let request = match is_whole {
                true => serde_json::from_slice(&line).context("the request is not understood"),
                false => Err(anyhow::anyhow!("the request is over the limit of 1 MiB")),
            };
            let answer = request.and_then(|request| self.answer(request));
            let reply = answer.map_or_else(|error| Reply::Error(format!("{error:#}")), Reply::Ok);
            stream.write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?;
            ensure!(is_whole, "the rest of it would look like a request");
        }
    }

    pub fn answer(&self, request: Request) -> Result<Vec<Record>> {
        let engine = &self.engine;
        match request {
            Request::Nics => return Ok(engine.access(|engine, _| engine.nics())),
            Request::Ports => return Ok(engine.access(|engine, _| engine.ports())),
            Request::Reports => return Ok(engine.access(|engine, _| engine.findings())),
            Request::Faults => return Ok(engine.access(|engine, _| engine.faults())),
            Request::Objects { nic, kind } => return self.objects(&nic, kind.as_deref()),
            Request::Counters { nic } => {
                return engine
                    .access(|engine, _| Ok(vec![engine.counters(engine.find_nic(&nic)?)]));
            }
            Request::AddFault { mut keys } => {
                capture_file::inline_in_rule(&mut keys, |file| PathBuf::from(file))?;
                let id = engine.access(|engine, now| engine.add_fault(now, &keys))?;
                return Ok(vec![Record::of("id", id)]);
            }
            Request::RemoveFault { id } => {
                engine.access(|engine, now| engine.remove_fault(now, id))?
            }
            Request::Link { name, state } => {
                engine.access(|engine, _| engine.set_link(&name, state == LinkState::Up))?;
            }
            Request::Inject { name, file } => {
                for (number, frame) in (1..).zip(capture_file::read(&file)?) {
                    let sent = engine.access(|engine, now| engine.insert_frame(&name, now, &frame));
                    sent.with_context(|| format!("stopped at frame {number}"))?;
                }
            }
            Request::StartCapture { file } => {
                start(&self.capture, "capture", || capture::start(&file, engine))?
            }
            Request::StartTrace { file } => {
                start(&self.trace, "trace", || trace::start(&file, engine))?
            }
            Request::StopCapture => ensure!(self.stop_capture(), "no capture is running"),
            Request::StopTrace => ensure!(self.stop_trace(), "no trace is running"),
            Request::Reload { nic } => self.reload(&nic)?,
        }
        Ok(Vec::new())
    }

    pub fn stop_capture(&self) -> bool {
        let mut running = self.capture.lock();
        self.engine.access(|engine, _| engine.on_frame(None));
        running.take().is_some()
    }

    pub fn stop_trace(&self) -> bool {
        let mut running = self.trace.lock();
        self.engine.access(|engine, _| engine.on_trace(None));
        running.take().is_some()
    }

    /// The engine runs on between pages.
    fn objects(&self, name: &str, only: Option<&str>) -> Result<Vec<Record>> {
        let nic = self.engine.access(|engine, _| engine.find_nic(name))?;
        let mut objects = Vec::new();
        for kind in self.engine.access(|engine, now| engine.object_kinds(nic, now, only))? {
            let mut next = Some(0);
            while let Some(first) = next {
                let page =
                    self.engine.access(|engine, now| engine.objects(nic, now, &kind, first))?;
                objects.extend(page.objects);
                next = page.next;
            }
        }
        Ok(objects)
    }

    fn reload(&self, name: &str) -> Result<()> {
        let id = self.engine.access(|engine, _| engine.find_nic(name))?;
        let nic = self.config.nics.iter().find(|nic| nic.name.to_string() == name);
        let nic = nic.expect("the engine has the config's NICs");
        let spec = nic.load()?;
        let precompile = self.engine.access(|engine, _| engine.precompiler());
        precompile(&spec)
            .and_then(|()| self.engine.access(|engine, _| engine.reload(id, spec)))
            .map_err(|error| nic.blame(error))?;
        log::info!("{name}: reloaded its plugins");
        Ok(())
    }
}

fn start(
    slot: &Mutex<Option<Recorder>>,
    what: &str,
    open: impl FnOnce() -> Result<Recorder>,
) -> Result<()> {
    let mut slot = slot.lock();
    ensure!(slot.is_none(), "a {what} is running; `stop-{what}` ends it");
    *slot = Some(open()?);
    Ok(())
}
