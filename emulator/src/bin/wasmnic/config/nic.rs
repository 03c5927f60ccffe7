//! A `[[nic]]` table, with its defaults filled in.

use anyhow::Result;
use wasmnic::{Kin, LinkLayer, LinkSpec, NicSpec, PluginError, PluginKind};

use super::congestion::Algorithm;
use super::mac::Mac;
use super::name::Name;
use super::plugin::Plugin;
use super::source::Place;

pub struct Nic {
    pub name: Name,
    pub mac: Mac,
    pub device: Plugin,
    pub transport: Plugin,
    pub icrc: Plugin,
    pub congestion: Vec<Algorithm>,
    pub window_limit: Option<bool>,
    pub(super) window_bytes: Option<(u32, Place)>,
    pub link: Option<LinkSpec>,
    pub kin: Kin,
    pub link_layer: LinkLayer,
}

impl Nic {
    /// Reads its plugins' files.
    pub fn load(&self) -> Result<NicSpec> {
        let mut spec = NicSpec::new(&self.name.to_string(), self.mac.into());
        (spec.device, spec.transport) = (self.device.load()?, self.transport.load()?);
        (spec.icrc, spec.link_layer) = (self.icrc.load()?, self.link_layer);
        spec.congestion = self.congestion.iter().map(Algorithm::load).collect::<Result<_>>()?;
        (spec.link, spec.window_limit, spec.kin) = (self.link, self.window_limit, self.kin);
        spec.window_bytes =
            self.window_bytes.as_ref().map_or(spec.window_bytes, |(bytes, _)| *bytes);
        Ok(spec)
    }

    pub fn blame(&self, error: PluginError) -> anyhow::Error {
        let plugin = match error.kind {
            PluginKind::Device => &self.device,
            PluginKind::Transport => &self.transport,
            PluginKind::Icrc => &self.icrc,
            PluginKind::Congestion => &self.congestion[error.position].plugin,
        };
        plugin.blame(error.into())
    }
}
