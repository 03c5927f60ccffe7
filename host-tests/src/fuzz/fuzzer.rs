//! Chooses the NICs and the steps for a target.

use std::path::PathBuf;

use wasmnic::{Engine, NicSpec, PluginKind, PluginSpec};

use super::efa::EfaPair;
use super::hns::HnsRig;
use super::input::Input;
use super::rig::{End, Rig};
use super::virtio::Virtio;
use super::{control, journal, management, mlx5, offloads, steering};
use crate::network::Network;

pub const TARGETS: [&str; 11] = [
    "commands",
    "work",
    "frames",
    "offloads",
    "steering",
    "management",
    "journal",
    "virtio",
    "control",
    "efa",
    "hns",
];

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
    journal: Option<Vec<Vec<u8>>>,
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
            "offloads" => offloads::abuse,
            "steering" => return self.run_afresh(steering::abuse, input),
            "management" => return self.run_afresh(management::abuse, input),
            "journal" => {
                return journal::abuse(self.journal.get_or_insert_with(journal::record), input);
            }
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
        // The others may make a key for any memory.
        if matches!(target, "frames" | "offloads") {
            rig.ends.iter().for_each(End::expect_whole_fences);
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

    fn empty_network(&self) -> Network {
        Network::with_plugins_from(Engine::new().unwrap(), self.builds.clone())
    }

    /// For a target that changes what a reset leaves alone.
    fn run_afresh(&self, abuse: fn(&Network, &mut Input), input: &mut Input) {
        let network = self.empty_network();
        abuse(&network, input);
        expect_no_crash(&network);
    }

    /// An engine with one NIC, which takes any ICRC, and the port `cable`.
    fn network(&self, index: u8, device: &str, mix: usize) -> Network {
        let (network, mut spec) =
            (self.empty_network(), NicSpec::new("nic", [2, 0, 0, 0, 0, index + 1]));
        let (transport, congestion) = if device == "efa" { ("srd", "none") } else { MIXES[mix] };
        for (kind, name) in
            PluginKind::ALL.into_iter().zip([device, transport, "ignore", congestion])
        {
            *spec.plugin_mut(kind) = PluginSpec::builtin(kind, name).unwrap();
        }
        if (device, mix) == ("mlx5", 1) {
            let physical = [("identity", "connectx-6-dx"), ("blueflame", "true")];
            spec.device.parameters = physical.map(|(key, value)| (key.into(), value.into())).into();
        }
        network.install(spec);
        network
    }
}

fn expect_no_crash(network: &Network) {
    for nic in network.engine().nics() {
        assert_eq!(nic.number("crashes"), Some(0), "a plugin crashed");
    }
}
