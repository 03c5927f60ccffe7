//! The config file: which NICs and ports sit on the switch.
//!
//! `schema` is the file as written, and `resolve` turns that into a [`Config`]. Every refusal
//! starts with the file and line.

mod address;
mod mac;
mod name;
mod plugin;
mod resolve;
mod schema;
mod source;

use std::path::Path;

use anyhow::Result;
use wasmnic::{Engine, NicId, NicSpec, PluginKind};

pub use self::address::{Address, Interface};
pub use self::mac::Mac;
pub use self::name::Name;
pub use self::plugin::{Plugin, builtin_plugin};
use self::source::Source;
use crate::run_folder::RunFolder;

pub struct Config {
    pub nics: Vec<Nic>,
    pub ports: Vec<Port>,
}

pub struct Nic {
    pub name: Name,
    pub mac: Mac,
    pub device: Plugin,
    pub transport: Plugin,
    pub icrc: Plugin,
    pub congestion: Plugin,
}

pub struct Port {
    pub name: Name,
    pub kind: PortKind,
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

    /// Starts every NIC's plugins. The ids are in the order of `nics`.
    pub fn build_engine(&self) -> Result<(Engine, Vec<NicId>)> {
        let mut engine = Engine::new()?;
        let ids = self.nics.iter().map(|nic| nic.add_to(&mut engine)).collect::<Result<_>>()?;
        Ok((engine, ids))
    }
}

impl Nic {
    fn add_to(&self, engine: &mut Engine) -> Result<NicId> {
        let spec = NicSpec {
            name: self.name.to_string(),
            mac: self.mac.into(),
            device: self.device.load()?,
            transport: self.transport.load()?,
            icrc: self.icrc.load()?,
            congestion: self.congestion.load()?,
        };
        engine.add_nic(spec).map_err(|error| self.plugin(error.kind).blame(error.into()))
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
