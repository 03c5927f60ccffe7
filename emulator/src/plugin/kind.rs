//! The four kinds of plugin, with their WIT and those that are built in.

use std::fmt;
use std::str::FromStr;

macro_rules! builtin {
    ($kind:literal, $name:literal, $file:literal) => {
        ($kind, $name, include_bytes!(concat!(env!("PLUGIN_DIR"), "/", $file, ".wasm")))
    };
}

static BUILTINS: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

/// The files of the WIT packages, by their paths in the folder `wit`.
pub const WIT: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/wit.rs"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PluginKind {
    Device,
    Transport,
    Icrc,
    Congestion,
}

impl PluginKind {
    pub const ALL: [Self; 4] = [Self::Device, Self::Transport, Self::Icrc, Self::Congestion];

    /// The names of the built-in plugins of this kind.
    pub fn builtins(self) -> impl Iterator<Item = &'static str> {
        BUILTINS.iter().filter(move |(kind, ..)| *kind == self.name()).map(|(_, name, _)| *name)
    }

    /// A built-in plugin, as the compiler wrote it.
    pub fn builtin(self, name: &str) -> Option<&'static [u8]> {
        let found = BUILTINS.iter().find(|found| (found.0, found.1) == (self.name(), name));
        found.map(|(.., wasm)| *wasm)
    }

    pub fn default_plugin(self) -> &'static str {
        match self {
            Self::Device => "mlx5",
            Self::Transport | Self::Icrc => "rocev2",
            Self::Congestion => "none",
        }
    }

    /// The WIT package that has its world.
    pub(super) fn package(self) -> &'static str {
        match self {
            Self::Device | Self::Transport => "wasmnic:nic@0.2.0",
            Self::Icrc | Self::Congestion => "wasmnic:plugin@0.1.0",
        }
    }

    /// Also the name of the interface that it exports.
    fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Transport => "transport",
            Self::Icrc => "icrc",
            Self::Congestion => "congestion",
        }
    }
}

impl fmt::Display for PluginKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for PluginKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == name);
        found.ok_or("the kinds are device, transport, icrc and congestion")
    }
}
