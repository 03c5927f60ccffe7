//! Who the device says it is, and which congestion algorithms it offers.

use wasmnic_plugin::types::{Boot, MacAddress};

/// Linux shows it as 1.20.0.1.
pub const FIRMWARE_VERSION: u32 = 0x0114_0001;

/// In the order of the numbers that the driver knows them by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Dcqcn,
    Ldcp,
    Hc3,
    Dip,
}

const ALGORITHMS: [(&str, Algorithm); 4] = [
    ("dcqcn", Algorithm::Dcqcn),
    ("ldcp", Algorithm::Ldcp),
    ("hc3", Algorithm::Hc3),
    ("dip", Algorithm::Dip),
];

#[derive(Clone, Copy)]
pub struct Speed {
    pub gbps: u32,
    pub code: u8,
    /// Its bit among the port's abilities.
    pub ability: u8,
}

/// Slowest first.
const SPEEDS: [Speed; 5] = [
    Speed { gbps: 10, code: 1, ability: 1 << 1 },
    Speed { gbps: 25, code: 2, ability: 1 << 2 },
    Speed { gbps: 40, code: 3, ability: 1 << 5 },
    Speed { gbps: 50, code: 4, ability: 1 << 3 },
    Speed { gbps: 100, code: 5, ability: 1 << 4 },
];

#[derive(Clone, Copy)]
pub struct Config {
    pub mac: MacAddress,
    pub speed: Speed,
    pub default_algorithm: Algorithm,
    /// For each algorithm, its place among the NIC's congestion plugins.
    plugins: [Option<u8>; ALGORITHMS.len()],
}

impl Config {
    /// `names` are those of the NIC's congestion plugins.
    pub fn new(boot: &Boot, names: &[String]) -> Result<Self, String> {
        boot.refuse_parameters()?;
        let is_enough = |it: &Speed| u64::from(it.gbps) * 1_000_000_000 >= boot.bits_per_second;
        let [slower @ .., fastest] = SPEEDS;
        let speed = slower.into_iter().find(is_enough).unwrap_or(fastest);

        let offered = names.iter().map(|name| algorithm(name, names.len() == 1));
        let offered: Vec<Algorithm> = offered.collect::<Result<_, _>>()?;
        let place = |wanted| offered.iter().position(|it| *it == wanted).map(|place| place as u8);
        let plugins = ALGORITHMS.map(|(_, algorithm)| place(algorithm));
        let default_algorithm = *offered.first().ok_or("the NIC has no congestion plugin")?;
        Ok(Self { mac: boot.mac, speed, default_algorithm, plugins })
    }

    pub fn plugin_of(&self, algorithm: Algorithm) -> Option<u8> {
        self.plugins[algorithm as usize]
    }

    /// A bit for each.
    pub fn offered_algorithms(&self) -> u8 {
        self.plugins.iter().rev().fold(0, |bits, plugin| bits << 1 | u8::from(plugin.is_some()))
    }
}

/// A NIC's only plugin needs no name that the driver knows: it stands in for DCQCN.
fn algorithm(name: &str, is_alone: bool) -> Result<Algorithm, String> {
    let known = ALGORITHMS.iter().find(|(known, _)| *known == name).map(|(_, it)| *it);
    known.or(is_alone.then_some(Algorithm::Dcqcn)).ok_or_else(|| {
        let known = ALGORITHMS.map(|(name, _)| name).join(", ");
        format!("hns has no congestion algorithm `{name}`; set `algorithm` to one of {known}")
    })
}

pub fn mac_from(bytes: &[u8; 6]) -> MacAddress {
    bytes.iter().fold(0, |mac, &byte| mac << u8::BITS | MacAddress::from(byte))
}
