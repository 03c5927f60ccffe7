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

use std::path::Path;

use anyhow::Result;
use wasmnic::{Engine, LinkSpec, NicId, NicSpec, PluginError, PluginKind, PortId};

pub use self::address::{Address, Interface};
use self::fault::Fault;
pub use self::link::LinkTable;
pub use self::mac::Mac;
pub use self::name::Name;
pub use self::plugin::{Plugin, builtin_plugin, read_plugin};
pub use self::simulation::{Flow, Simulation};
use self::source::Source;
pub use self::source::read_bounded;
use crate::run_folder::RunFolder;

pub struct Config {
    pub nics: Vec<Nic>,
    pub ports: Vec<Port>,
    pub faults: Vec<Fault>,
    pub flows: Vec<Flow>,
    pub simulation: Simulation,
}

pub struct Nic {
    pub name: Name,
    pub mac: Mac,
    pub device: Plugin,
    pub transport: Plugin,
    pub icrc: Plugin,
    pub congestion: Plugin,
    pub window_limit: Option<bool>,
    pub window_bytes: Option<u32>,
    pub link: Option<LinkSpec>,
}

pub struct Port {
    pub name: Name,
    pub kind: PortKind,
    pub link: Option<LinkSpec>,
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

    /// Starts every NIC's plugins. The ids are in the order of `nics` and `ports`.
    pub fn build_engine(&self) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        self.build_engine_with(|_, _| Ok(()))
    }

    /// `adjust` gets each NIC with its position.
    pub fn build_engine_with(
        &self,
        adjust: impl Fn(usize, &mut NicSpec) -> Result<()>,
    ) -> Result<(Engine, Vec<NicId>, Vec<PortId>)> {
        let (mut engine, mut nics) = (Engine::new()?, Vec::new());
        for (position, nic) in self.nics.iter().enumerate() {
            let mut spec = nic.load()?;
            adjust(position, &mut spec)?;
            nics.push(engine.add_nic(spec).map_err(|error| nic.blame(error))?);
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
        spec.window_bytes = self.window_bytes.unwrap_or(spec.window_bytes);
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
