//! Carries out the requests of `wasmnic ctl`.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use wasmnic::{Live, Record};

use super::recording::{Order, Recording, Recordings};
use super::request::{LinkState, Request};
use crate::config::Config;
use crate::files::capture_file;

/// How often an injection looks whether there is room again.
const WHILE_FULL: Duration = Duration::from_micros(200);

pub struct Control {
    config: Config,
    engine: Arc<Live>,
    pub recordings: Recordings,
}

impl Control {
    pub fn new(config: Config, engine: Arc<Live>) -> Self {
        let recordings = Recordings::new(engine.clone(), config.captures());
        Self { config, engine, recordings }
    }

    pub fn answer(&self, request: Request) -> Result<Vec<Record>> {
        let engine = &self.engine;
        match request {
            Request::Nics => return Ok(engine.control(|engine, _| engine.nics())),
            Request::Ports => return Ok(engine.control(|engine, _| engine.ports())),
            Request::Reports => return Ok(engine.control(|engine, _| engine.findings())),
            Request::Faults => return Ok(engine.control(|engine, _| engine.faults())),
            Request::Objects { nic, kind } => return self.objects(&nic, kind.as_deref()),
            Request::Counters { nic } => {
                return engine
                    .control(|engine, _| Ok(vec![engine.counters(engine.find_nic(&nic)?)]));
            }
            Request::AddFault { mut keys } => {
                capture_file::inline_in_rule(&mut keys, |file| PathBuf::from(file))?;
                let id = engine.control(|engine, now| engine.add_fault(now, &keys))?;
                return Ok(vec![Record::of("id", id)]);
            }
            Request::RemoveFault { id } => {
                engine.control(|engine, now| engine.remove_fault(now, id))?
            }
            Request::Link { name, state } => {
                engine.control(|engine, _| engine.set_link(&name, state == LinkState::Up))?;
            }
            Request::Inject { name, file } => {
                let (link_layer, frames) = capture_file::frames_to_send(&file)?;
                let own = engine.control(|engine, _| engine.link_layer());
                ensure!(
                    link_layer == own,
                    "the capture is of {link_layer}, and the switch is {own}"
                );
                for frame in frames {
                    while engine.brake().is_on()
                        || !engine.control(|engine, now| engine.insert_frame(&name, now, &frame))?
                    {
                        thread::sleep(WHILE_FULL);
                    }
                }
            }
            Request::StartCapture { file: path } => {
                self.recordings.start(&Order {
                    what: Recording::Capture,
                    path,
                    filter: Vec::new(),
                })?;
            }
            Request::StartTrace { file: path, filter } => {
                self.recordings.start(&Order { what: Recording::Trace, path, filter })?;
            }
            Request::StopCapture => self.recordings.stop(Recording::Capture)?,
            Request::StopTrace => self.recordings.stop(Recording::Trace)?,
            Request::Reload { nic } => self.reload(&nic)?,
        }
        Ok(Vec::new())
    }

    /// The NIC runs on between pages.
    fn objects(&self, name: &str, only: Option<&str>) -> Result<Vec<Record>> {
        let nic = self.engine.control(|engine, _| engine.find_nic(name))?;
        let mut objects = Vec::new();
        for kind in self.engine.with_nic(nic, |nic, now| nic.object_kinds(now, only))? {
            let mut next = Some(0);
            while let Some(first) = next {
                let page = self.engine.with_nic(nic, |nic, now| nic.objects(now, &kind, first))?;
                objects.extend(page.objects);
                next = page.next;
            }
        }
        Ok(objects)
    }

    fn reload(&self, name: &str) -> Result<()> {
        let id = self.engine.control(|engine, _| engine.find_nic(name))?;
        let nic = self.config.nics.iter().find(|nic| nic.name.to_string() == name);
        let nic = nic.expect("the engine has the config's NICs");
        let spec = nic.load()?;
        self.engine
            .control(|engine, _| engine.reload(id, spec))
            .map_err(|error| nic.blame(error))?;
        log::info!("{name}: reloaded its plugins");
        Ok(())
    }
}
