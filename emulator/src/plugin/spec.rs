//! What a NIC is made of.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};

use super::exports;
use super::kin::Kin;
use super::kind::PluginKind;
use crate::base::limits;
use crate::hardware::Hardware;
use crate::net::LinkLayer;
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

    /// The built-in plugins of a kind that this device gets where none is chosen: at least one.
    pub fn defaults(&self, kind: PluginKind) -> Result<Vec<Self>> {
        let mut names = exports::default_plugins(&self.wasm, kind);
        names.extend(names.is_empty().then_some(kind.default_plugin()));
        let most = if kind == PluginKind::Congestion { limits::CONGESTION_PLUGINS } else { 1 };
        ensure!(names.len() <= most, "it asks for {} {kind} plugins", names.len());
        let find = |name| {
            Self::builtin(kind, name).with_context(|| {
                format!("it asks for the {kind} plugin {name:?}, which is not built in")
            })
        };
        names.into_iter().map(find).collect()
    }
}

/// A congestion plugin, and the name that the device knows it by.
#[derive(Clone, Debug)]
pub struct AlgorithmSpec {
    /// With none, the plugin's label.
    pub name: Option<String>,
    pub plugin: PluginSpec,
}

impl AlgorithmSpec {
    pub fn name(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.plugin.label)
    }
}

impl From<PluginSpec> for AlgorithmSpec {
    fn from(plugin: PluginSpec) -> Self {
        Self { name: None, plugin }
    }
}

#[derive(Clone, Debug)]
pub struct NicSpec {
    pub name: String,
    pub mac: [u8; 6],
    pub device: PluginSpec,
    pub transport: PluginSpec,
    pub icrc: PluginSpec,
    /// At least one. The first is the default.
    pub congestion: Vec<AlgorithmSpec>,
    /// With none, frames take no time.
    pub link: Option<LinkSpec>,
    /// Whether `window_bytes` caps what each queue pair has in flight. With none, its congestion
    /// plugin says. A device can overrule both.
    pub window_limit: Option<bool>,
    pub window_bytes: u32,
    pub kin: Kin,
    pub link_layer: LinkLayer,
}

impl NicSpec {
    /// A NIC with the default plugin of each kind.
    pub fn new(name: &str, mac: [u8; 6]) -> Self {
        let device = PluginSpec::builtin(PluginKind::Device, PluginKind::Device.default_plugin());
        device
            .and_then(|it| Self::with_device(name, mac, it).ok())
            .expect("the defaults are built in")
    }

    /// A NIC with the device's default plugins.
    pub fn with_device(name: &str, mac: [u8; 6], device: PluginSpec) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            mac,
            transport: device.defaults(PluginKind::Transport)?.remove(0),
            icrc: device.defaults(PluginKind::Icrc)?.remove(0),
            congestion: device
                .defaults(PluginKind::Congestion)?
                .into_iter()
                .map(Into::into)
                .collect(),
            device,
            link: None,
            window_limit: None,
            window_bytes: 128 << 10,
            kin: Kin::default(),
            link_layer: LinkLayer::Ethernet,
        })
    }

    pub(crate) fn hardware(&self, vectors: u16) -> Box<Hardware> {
        Box::new(Hardware::new(&self.name, vectors, self.kin.family(), self.link_layer))
    }

    pub(crate) fn is_all_built_in(&self) -> bool {
        PluginKind::ALL.into_iter().all(|kind| {
            self.plugins(kind).all(|plugin| kind.builtin(&plugin.label) == Some(&plugin.wasm))
        })
    }

    /// Of congestion plugins, the default.
    pub fn plugin_mut(&mut self, kind: PluginKind) -> &mut PluginSpec {
        match kind {
            PluginKind::Device => &mut self.device,
            PluginKind::Transport => &mut self.transport,
            PluginKind::Icrc => &mut self.icrc,
            PluginKind::Congestion => &mut self.congestion[0].plugin,
        }
    }

    pub(crate) fn plugin(&self, kind: PluginKind, position: usize) -> &PluginSpec {
        match kind {
            PluginKind::Device => &self.device,
            PluginKind::Transport => &self.transport,
            PluginKind::Icrc => &self.icrc,
            PluginKind::Congestion => &self.congestion[position].plugin,
        }
    }

    pub(crate) fn plugins(&self, kind: PluginKind) -> impl Iterator<Item = &PluginSpec> {
        let count = if kind == PluginKind::Congestion { self.congestion.len() } else { 1 };
        (0..count).map(move |position| self.plugin(kind, position))
    }
}
