//! The config file: which NICs and ports sit on the switch.
//!
//! `schema` is the file as written, and `resolve` turns that into a [`Config`]. Every refusal
//! starts with the file and line.

mod address;
mod fault;
mod link;
mod mac;
mod name;
mod plugin;
mod resolve;
mod schema;
mod simulation;
mod source;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use wasmnic::{Engine, LinkSpec, NicId, NicSpec, PluginError, PluginKind, PortId};

pub use self::address::{Address, Interface};
use self::fault::Fault;
pub use self::link::LinkTable;
pub use self::mac::Mac;
pub use self::name::Name;
pub use self::plugin::{Plugin, builtin_plugin, read_plugin};
pub use self::simulation::{Flow, Simulation};
use self::source::{Place, Source};
use crate::run_folder::RunFolder;

pub struct Config {
    pub nics: Vec<Nic>,
    pub ports: Vec<Port>,
    pub faults: Vec<Fault>,
    pub flows: Vec<Flow>,
    pub simulation: Simulation,
    /// Of a table that only `simulate` acts on.
    simulation_place: Option<Place>,
}

pub struct Nic {
    pub name: Name,
    pub mac: Mac,
    pub device: Plugin,
    pub transport: Plugin,
    pub icrc: Plugin,
    pub congestion: Plugin,
    pub window_limit: Option<bool>,
    window_bytes: Option<(u32, Place)>,
    pub link: Option<LinkSpec>,
}

pub struct Port {
    pub name: Name,
    pub kind: PortKind,
    pub link: Option<LinkSpec>,
    place: Place,
}

pub enum PortKind {
    Listen(Address),
    Connect(Address),
    Tap(Interface),
}

impl Config {
    /// Reads `file`, or without one gives the default config.
    pub fn load(file: Option<&Path>, folder: &RunFolder) -> Result<Self> {
        let source = file.map_or_else(|| Ok(Source::default()), Source::read)?;
        resolve::config(&source, folder)
    }

    pub fn check_is_for_serving(&self) -> Result<()> {
        let Some(place) = &self.simulation_place else { return Ok(()) };
        bail!("{place}: only `wasmnic simulate` acts on [[flow]] and [simulation]")
    }

    pub fn check_is_for_simulating(&self) -> Result<()> {
        ensure!(
            !self.flows.is_empty(),
            "nothing to simulate; add a [[flow]] with `from`, `to` and `bytes`"
        );
        if let Some(port) = self.ports.first() {
            bail!("{}: a simulation has no ports, only NICs", port.place);
        }
        if let Some(nic) = self.nics.iter().find(|nic| !nic.device.is_default()) {
            return Err(nic.device.blame(anyhow!("a simulation runs no `device`; leave it out")));
        }
        for (key, lacking) in [("nic", "device"), ("cm", "connection manager")] {
            if let Some(place) = self.faults.iter().find_map(|fault| fault.place_of(key)) {
                bail!("{place}: this can never match: a simulation has no {lacking}");
            }
        }
        Ok(())
    }

    /// The files that its faults have read.
    pub fn captures(&self) -> Vec<PathBuf> {
        self.faults.iter().filter_map(|fault| fault.capture.clone()).collect()
    }

    /// Starts every NIC's plugins. The ids are in the order of `nics` and `ports`.
    pub fn build_engine(&self) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        self.build_engine_with(Engine::new()?, |_| ())
    }

    /// `adjust` gets each NIC before it starts.
    pub fn build_engine_with(
        &self,
        mut engine: Engine,
        adjust: impl Fn(&mut NicSpec),
    ) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        let mut nics = Vec::new();
        for nic in &self.nics {
            let mut spec = nic.load()?;
            adjust(&mut spec);
            let id = engine.add_nic(spec).map_err(|error| nic.blame(error))?;
            if let Some((_, place)) =
                nic.window_bytes.as_ref().filter(|_| !engine.limits_windows(id))
            {
                bail!("{place}: `window_kib` has no effect without `window_limit = true`");
            }
            nics.push(id);
        }
        let ports =
            self.ports.iter().map(|port| engine.add_port(&port.name.to_string(), port.link));
        let ports = ports.collect();
        self.faults.iter().try_for_each(|fault| fault.add_to(&mut engine))?;
        Ok((engine, nics, ports))
    }
}

impl Nic {
    /// Reads its plugins' files.
    pub fn load(&self) -> Result<NicSpec> {
        let mut spec = NicSpec::new(&self.name.to_string(), self.mac.into());
        for kind in PluginKind::ALL {
            *spec.plugin_mut(kind) = self.plugin(kind).load()?;
        }
        (spec.link, spec.window_limit) = (self.link, self.window_limit);
        spec.window_bytes =
            self.window_bytes.as_ref().map_or(spec.window_bytes, |(bytes, _)| *bytes);
        Ok(spec)
    }

    pub fn blame(&self, error: PluginError) -> anyhow::Error {
        self.plugin(error.kind).blame(error.into())
    }

    fn plugin(&self, kind: PluginKind) -> &Plugin {
        match kind {
            PluginKind::Device => &self.device,
            PluginKind::Transport => &self.transport,
            PluginKind::Icrc => &self.icrc,
            PluginKind::Congestion => &self.congestion,
        }
    }
}
