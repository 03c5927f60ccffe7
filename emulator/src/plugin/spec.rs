//! What a NIC is made of.

use std::borrow::Cow;

use anyhow::Result;

use super::exports;
use super::kind::PluginKind;
use crate::switch::LinkSpec;

#[derive(Clone, Debug)]
pub struct PluginSpec {
    /// The built-in name or the path, for messages.
    pub label: String,
    /// A component, or a core module that carries its WIT, as `wit-bindgen` leaves it.
    pub wasm: Cow<'static, [u8]>,
    pub parameters: Vec<(String, String)>,
}

impl PluginSpec {
    pub fn builtin(kind: PluginKind, name: &str) -> Option<Self> {
        Some(Self { label: name.into(), wasm: kind.builtin(name)?.into(), parameters: Vec::new() })
    }

    pub fn kind(&self) -> Result<PluginKind> {
        exports::kind_of(&self.wasm)
    }
}

#[derive(Clone, Debug)]
pub struct NicSpec {
    pub name: String,
    pub mac: [u8; 6],
    pub device: PluginSpec,
    pub transport: PluginSpec,
    pub icrc: PluginSpec,
    pub congestion: PluginSpec,
    /// With none, frames take no time.
    pub link: Option<LinkSpec>,
    /// Whether `window_bytes` caps what each queue pair has in flight. With none, the congestion
    /// plugin says.
    pub window_limit: Option<bool>,
    pub window_bytes: u32,
}

impl NicSpec {
    /// A NIC with the default plugin of each kind.
    pub fn new(name: &str, mac: [u8; 6]) -> Self {
        let [device, transport, icrc, congestion] = PluginKind::ALL.map(|kind| {
            PluginSpec::builtin(kind, kind.default_plugin()).expect("the default is built in")
        });
        Self {
            name: name.into(),
            mac,
            device,
            transport,
            icrc,
            congestion,
            link: None,
            window_limit: None,
            window_bytes: 128 << 10,
        }
    }

    pub(crate) fn is_all_built_in(&self) -> bool {
        PluginKind::ALL.into_iter().all(|kind| {
            let PluginSpec { label, wasm, .. } = self.plugin(kind);
            kind.builtin(label) == Some(wasm)
        })
    }

    pub fn plugin_mut(&mut self, kind: PluginKind) -> &mut PluginSpec {
        match kind {
            PluginKind::Device => &mut self.device,
            PluginKind::Transport => &mut self.transport,
            PluginKind::Icrc => &mut self.icrc,
            PluginKind::Congestion => &mut self.congestion,
        }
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
