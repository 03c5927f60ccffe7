//! Gives an engine the inputs of a journal again, on one thread and with no guest.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::control::INSERTED;
use super::network::{Engine, is_frame};
use super::setup;
use crate::base::ids::{Nanos, NicId, PortId};
use crate::journal::entry::{Input, NicInput, NicSetup};
use crate::journal::{Reader, Tape};
use crate::net::LinkLayer;
use crate::nic::Nic;
use crate::plugin::{Kin, NicSpec};
use crate::wit::CapabilityAccess;

/// Far above any access that a bus carries.
const LONGEST_READ: usize = 1 << 20;

/// It gets each NIC before that starts or is reloaded, and may change its plugins.
type Adjust<'a> = &'a dyn Fn(&mut NicSpec);

pub struct Replay<'a> {
    engine: Engine,
    adjust: Adjust<'a>,
    nic_names: Vec<String>,
    /// By NIC, for those that have any.
    kins: BTreeMap<usize, Kin>,
    link_layer: LinkLayer,
    date: Duration,
    /// The first input that `open` has left.
    waiting: Option<(Nanos, Input)>,
    inputs: u64,
    latest: Nanos,
}

impl<'a> Replay<'a> {
    /// Checks the whole journal, and starts the NICs that it begins with.
    pub fn open<Source: Read + Send + 'static>(
        journal: impl Fn() -> io::Result<Source>,
        adjust: Adjust<'a>,
    ) -> Result<Self> {
        let engine = Engine::on(Tape::replaying(Reader::checked(journal)?))?;
        let waiting = engine.tape.next_input()?;
        let (nic_names, kins, link_layer, date, inputs, latest) = Default::default();
        let mut replay =
            Self { engine, adjust, nic_names, kins, link_layer, date, waiting, inputs, latest };
        while let Some((
            _,
            Input::Begin { .. } | Input::Kin { .. } | Input::Infiniband | Input::AddNic(_),
        )) = replay.waiting
        {
            replay.step()?;
        }
        Ok(replay)
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Of time 0 in the recorded run, since 1970.
    pub fn date(&self) -> Duration {
        self.date
    }

    /// How many inputs it has given, and the time of the latest.
    pub fn progress(&self) -> (u64, Duration) {
        (self.inputs, Duration::from_nanos(self.latest))
    }

    /// Gives the next input, and returns whether there was one. If the engine does not do with it
    /// what the journal says, the error holds a [`crate::Difference`].
    pub fn step(&mut self) -> Result<bool> {
        let Some((now, input)) = self.waiting.take() else { return Ok(false) };
        (self.inputs, self.latest) = (self.inputs + 1, self.latest.max(now));
        let occasion = self.describe(&input);
        let next = self.give(Duration::from_nanos(now), input);
        let next = next.and_then(|()| self.engine.tape.next_input());
        let (inputs, time) = self.progress();
        self.waiting =
            next.with_context(|| format!("at {time:.6?}, input {inputs}, {occasion}"))?;
        Ok(true)
    }

    fn describe(&self, input: &Input) -> String {
        match input {
            Input::Nic(nic, input) => {
                let name = self.nic_names.get(*nic as usize).map_or("no NIC", String::as_str);
                format!("{input} of {name}")
            }
            Input::AddFault { .. } | Input::RemoveFault { .. } => "a change of the faults".into(),
            Input::Begin { .. }
            | Input::Kin { .. }
            | Input::Infiniband
            | Input::AddNic(_)
            | Input::AddPort { .. }
            | Input::Wire { .. } => "the start".into(),
            _ => "on the switch".into(),
        }
    }

    fn give(&mut self, now: Duration, input: Input) -> Result<()> {
        let engine = &self.engine;
        match input {
            Input::Begin { release, unix_nanos } => {
                log::debug!("wasmnic {release:?} made the journal");
                self.date = Duration::from_nanos(unix_nanos);
            }
            Input::Kin { hosts, subfunctions, behind, is_subfunction } => {
                let behind = behind.map(|(manager, function)| (NicId(manager as usize), function));
                let kin = Kin { hosts, subfunctions, behind, is_subfunction };
                self.kins.insert(engine.nics.len(), kin);
            }
            Input::Infiniband => self.link_layer = LinkLayer::Infiniband,
            Input::AddNic(setup) => {
                let spec = self.spec(NicId(engine.nics.len()), *setup)?;
                self.nic_names.push(spec.name.clone());
                self.engine.add_nic(spec)?;
            }
            Input::AddPort { name, link } => {
                self.engine.add_port(&name, link.map(setup::restore_link).transpose()?)?;
            }
            Input::Wire { switches, homes, cables } => {
                self.engine.wire(setup::restore_fabric(switches, &homes, cables)?)?;
            }
            Input::Nic(nic, input) => {
                ensure!((nic as usize) < engine.nics.len(), "there is no NIC {nic}");
                match (NicId(nic as usize), input) {
                    // One that is refused changes nothing, in either run.
                    (id, NicInput::Reload(setup)) => _ = engine.reload(id, self.spec(id, *setup)?),
                    (id, input) => give_nic(&mut engine.nic(id), now, input)?,
                }
            }
            Input::Tend => engine.advance(now),
            Input::FrameFromOutside { bytes, .. } | Input::InsertFrame { bytes, .. }
                if !is_frame(&bytes) =>
            {
                bail!("a frame has {} bytes", bytes.len());
            }
            Input::FrameFromOutside { port, bytes } => {
                let port = self.port(port)?;
                engine.switch.lock().inject(port, &bytes);
            }
            Input::InsertFrame { port, bytes } => {
                let port = self.port(port)?;
                engine.switch.lock().insert(port, &bytes, INSERTED);
            }
            Input::Collect { port, frames } => {
                let mut taken = 0..frames;
                engine.collect(self.port(port)?, |_| taken.next().is_some());
            }
            Input::SetLink { port, is_up } => {
                let port = self.port(port)?;
                engine.switch.lock().set_link(port, is_up);
            }
            // The journal says whether it was accepted.
            Input::AddFault { keys } => _ = engine.add_fault(now, &keys),
            Input::RemoveFault { id } => engine.remove_fault(now, id)?,
        }
        Ok(())
    }

    fn spec(&self, NicId(nic): NicId, setup: NicSetup) -> Result<NicSpec> {
        let kin = self.kins.get(&nic).copied().unwrap_or_default();
        let mut spec = setup::restore_nic(setup, kin, self.link_layer)?;
        (self.adjust)(&mut spec);
        Ok(spec)
    }

    fn port(&self, number: u32) -> Result<PortId> {
        let exists = (number as usize) < self.engine.switch.lock().port_count();
        exists
            .then_some(PortId(number as usize))
            .with_context(|| format!("there is no port {number}"))
    }
}

fn give_nic(nic: &mut Nic, now: Duration, input: NicInput) -> Result<()> {
    match input {
        NicInput::Round => nic.run(now),
        NicInput::ReadBar { bar, offset, size } => {
            nic.read_bar(now, bar, offset, &mut vec![0; LONGEST_READ.min(size as usize)]);
        }
        NicInput::WriteBar { bar, offset, bytes } => nic.write_bar(now, bar, offset, &bytes),
        NicInput::ReadCapability { capability, offset, size } => {
            nic.read_capability(now, CapabilityAccess { capability, offset, size });
        }
        NicInput::WriteCapability { capability, offset, size, value } => {
            nic.write_capability(now, CapabilityAccess { capability, offset, size }, value);
        }
        NicInput::Reset => nic.reset(),
        NicInput::Map { address, size, file_offset, is_writable } => {
            nic.memory().map_blank(address, size, file_offset, is_writable)?;
        }
        NicInput::Unmap { address, size } => nic.memory().unmap(address, size),
        NicInput::UnmapAll => nic.memory().clear(),
        NicInput::BusMaster(is_on) => nic.memory().set_enabled(is_on),
        NicInput::ListKinds => _ = nic.object_kinds(now, None),
        NicInput::ListObjects { kind, first } => _ = nic.objects(now, &kind, first),
        NicInput::Reload(_) => unreachable!("the engine does that"),
    }
    Ok(())
}
