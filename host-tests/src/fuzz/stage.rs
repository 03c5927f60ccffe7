//! What the targets build their scenes from.

use std::path::PathBuf;

use wasmnic::{Engine, NicSpec, PluginKind, PluginSpec};

use super::input::Input;
use crate::network::Network;

/// It plays one input, and is of no use after that.
pub type Scene = Box<dyn FnMut(&[u8])>;

/// Transport and congestion plugins, for each variant of a target.
pub const MIXES: [(&str, &str); 5] = [
    ("rocev2", "none"),
    ("selective-repeat", "dcqcn"),
    ("rocev2", "ldcp"),
    ("rocev2", "dip"),
    ("rocev2", "hpcc"),
];

pub struct Stage {
    pub variant: usize,
    /// Other builds of the built-in plugins, to run in their place.
    pub builds: Option<PathBuf>,
}

impl Stage {
    pub fn network(&self) -> Network {
        Network::with_plugins_from(Engine::new().unwrap(), self.builds.clone())
    }

    /// A NIC that takes any ICRC.
    pub fn spec(&self, index: u8, device: &str) -> NicSpec {
        let mut spec = NicSpec::new("nic", [2, 0, 0, 0, 0, index + 1]);
        let (transport, congestion) =
            if device == "efa" { ("srd", "none") } else { MIXES[self.variant] };
        for (kind, name) in
            PluginKind::ALL.into_iter().zip([device, transport, "ignore", congestion])
        {
            *spec.plugin_mut(kind) = PluginSpec::builtin(kind, name).unwrap();
        }
        if (device, self.variant) == ("mlx5", 1) {
            let physical = [("identity", "connectx-6-dx"), ("blueflame", "true")];
            spec.device.parameters = physical.map(|(key, value)| (key.into(), value.into())).into();
        }
        spec
    }

    /// An engine with only that NIC.
    pub fn alone(&self, spec: NicSpec) -> Network {
        let network = self.network();
        network.install(spec);
        network
    }

    pub fn pair(&self, device: &str) -> [Network; 2] {
        [0, 1].map(|index| self.alone(self.spec(index, device)))
    }
}

/// A scene that takes steps until the input ends, and in which no plugin may crash.
pub fn steps<const N: usize>(
    networks: [Network; N],
    mut step: impl FnMut(&mut Input) + 'static,
) -> Scene {
    Box::new(move |bytes| {
        let input = &mut Input::new(bytes);
        while !input.is_empty() {
            step(input);
        }
        networks.iter().for_each(expect_no_crash);
    })
}

pub fn expect_no_crash(network: &Network) {
    assert_eq!(network.engine().crashes(), [""; 0]);
}
