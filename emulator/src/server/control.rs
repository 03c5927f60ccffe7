//! Carries out the requests of `wasmnic ctl`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use wasmnic::Record;

use super::recording::{Recording, Recordings};
use super::shared_engine::SharedEngine;
use crate::capture_file;
use crate::config::Config;
use crate::control::{LinkState, Request};

pub struct Control {
    config: Config,
    engine: Arc<SharedEngine>,
    pub recordings: Recordings,
}

impl Control {
    pub fn new(config: Config, engine: Arc<SharedEngine>) -> Self {
        let recordings = Recordings::new(engine.clone(), config.captures());
        Self { config, engine, recordings }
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
                for frame in capture_file::frames_to_send(&file)? {
                    engine.wait_for_writers();
                    engine.access(|engine, now| engine.insert_frame(&name, now, &frame))?;
                }
            }
            Request::StartCapture { file } => self.recordings.start(Recording::Capture, &file)?,
            Request::StartTrace { file } => self.recordings.start(Recording::Trace, &file)?,
            Request::StopCapture => self.recordings.stop(Recording::Capture)?,
            Request::StopTrace => self.recordings.stop(Recording::Trace)?,
            Request::Reload { nic } => self.reload(&nic)?,
        }
        Ok(Vec::new())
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
