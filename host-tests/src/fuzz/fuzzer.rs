//! Chooses the NICs and the steps for a target.

use std::path::PathBuf;

use wasmnic::{NicSpec, PluginKind, PluginSpec};

use super::efa::EfaPair;
use super::hns::HnsRig;
use super::input::Input;
use super::rig::Rig;
use super::virtio::Virtio;
use super::{control, mlx5};
use crate::network::Network;

pub const TARGETS: [&str; 7] = ["commands", "work", "frames", "virtio", "control", "efa", "hns"];

/// The transport and congestion plugins that an input's first byte chooses from.
const MIXES: [(&str, &str); 4] =
    [("rocev2", "none"), ("selective-repeat", "dcqcn"), ("rocev2", "ldcp"), ("rocev2", "dip")];

/// Keeps engines from one input to the next, since a reset is much quicker than a start.
#[derive(Default)]
pub struct Fuzzer {
    /// Other builds of the built-in plugins, to run in their place.
    builds: Option<PathBuf>,
    pairs: [Option<[Network; 2]>; MIXES.len()],
    virtio: Option<Network>,
    efa: Option<[Network; 2]>,
    hns: Option<Network>,
}

impl Fuzzer {
    pub fn with_plugins_from(folder: PathBuf) -> Self {
        Self { builds: Some(folder), ..Self::default() }
    }

    pub fn run(&mut self, target: &str, bytes: &[u8]) {
        let input = &mut Input::new(bytes);
        let step = match target {
            "commands" => mlx5::abuse_commands,
            "work" => mlx5::abuse_work,
            "frames" => mlx5::abuse_frames,
            "control" => control::abuse,
            "virtio" => return self.run_virtio(input),
            "efa" => return self.run_efa(input),
            "hns" => return self.run_hns(input),
            _ => panic!("the targets are {TARGETS:?}"),
        };
        let mix = input.below(MIXES.len());
        let networks = self.pairs[mix].take();
        let networks = networks.unwrap_or_else(|| [0, 1].map(|at| self.network(at, "mlx5", mix)));
        let mut rig = Rig::new(&networks, input);
        while !input.is_empty() {
            step(&mut rig, input);
        }
        // Its faults would outlast a reset.
        if target == "control" {
            control::undo(&rig);
        }
        if !rig.may_crash {
            networks.iter().for_each(expect_no_crash);
            self.pairs[mix] = Some(networks);
        }
    }

    fn run_virtio(&mut self, input: &mut Input) {
        let network = self.virtio.take().unwrap_or_else(|| self.network(0, "virtio-net", 0));
        let mut device = Virtio::new(&network, input);
        while !input.is_empty() {
            device.abuse(input);
        }
        expect_no_crash(&network);
        self.virtio = Some(network);
    }

    fn run_efa(&mut self, input: &mut Input) {
        let networks =
            self.efa.take().unwrap_or_else(|| [0, 1].map(|at| self.network(at, "efa", 0)));
        let mut pair = EfaPair::new(&networks);
        while !input.is_empty() {
            pair.abuse(input);
        }
        networks.iter().for_each(expect_no_crash);
        self.efa = Some(networks);
    }

    fn run_hns(&mut self, input: &mut Input) {
        let network = self.hns.take().unwrap_or_else(|| self.network(0, "hns", 1));
        let mut rig = HnsRig::new(&network, input);
        while !input.is_empty() {
            rig.abuse(input);
        }
        expect_no_crash(&network);
        self.hns = Some(network);
    }

    /// An engine with one NIC, which takes any ICRC, and the port `cable`.
    fn network(&self, index: u8, device: &str, mix: usize) -> Network {
        let (network, mut spec) = (Network::new(), NicSpec::new("nic", [2, 0, 0, 0, 0, index + 1]));
        let (transport, congestion) = if device == "efa" { ("srd", "none") } else { MIXES[mix] };
        for (kind, name) in
            PluginKind::ALL.into_iter().zip([device, transport, "ignore", congestion])
        {
            let plugin = spec.plugin_mut(kind);
            *plugin = PluginSpec::builtin(kind, name).unwrap();
            if let Some(folder) = &self.builds {
                let file = format!("{kind}_{}.wasm", name.replace('-', "_"));
                plugin.wasm = std::fs::read(folder.join(file)).unwrap().into();
            }
        }
        if (device, mix) == ("mlx5", 1) {
            let physical = [("identity", "connectx-6-dx"), ("blueflame", "true")];
            spec.device.parameters = physical.map(|(key, value)| (key.into(), value.into())).into();
        }
        network.engine().add_nic(spec).unwrap();
        network
    }
}

fn expect_no_crash(network: &Network) {
    assert_eq!(network.engine().nics()[0].number("crashes"), Some(0), "a plugin crashed");
}
