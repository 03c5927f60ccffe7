//! What a NIC is made of.

use crate::plugin::{PluginKind, PluginSpec};

#[derive(Clone, Debug)]
pub struct NicSpec {
    pub name: String,
    pub mac: [u8; 6],
    pub device: PluginSpec,
    pub transport: PluginSpec,
    pub icrc: PluginSpec,
    pub congestion: PluginSpec,
}

impl NicSpec {
    /// A NIC with the default plugin of each kind.
    pub fn new(name: &str, mac: [u8; 6]) -> Self {
        let [device, transport, icrc, congestion] = PluginKind::ALL.map(|kind| {
            PluginSpec::builtin(kind, kind.default_plugin()).expect("the default is built in")
        });
        Self { name: name.into(), mac, device, transport, icrc, congestion }
    }

    pub(crate) fn plugin(&self, kind: PluginKind) -> &PluginSpec {
        match kind {
            PluginKind::Device => &self.device,
            PluginKind::Transport => &self.transport,
            PluginKind::Icrc => &self.icrc,
            PluginKind::Congestion => &self.congestion,
        }
    }
}
