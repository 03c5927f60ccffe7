//! The plugin's parameters.

use wasmnic_plugin::types::{Boot, MacAddress};

const MOST_PAIRS: u16 = 16;
/// What a frame may have beyond the MTU: an Ethernet header and two VLAN tags.
pub const FRAMING: u16 = 22;
const LEAST_MTU: u16 = 68;
/// The emulator's longest frame has 10 KiB.
pub const LARGEST_MTU: u16 = (10 << 10) - FRAMING;

#[derive(Clone, Copy)]
pub struct Config {
    pub mac: MacAddress,
    pub pairs: u16,
    pub mtu: u16,
    pub megabits_per_second: u32,
}

impl Config {
    pub fn new(boot: &Boot) -> Result<Self, String> {
        boot.read_parameters(|given| {
            Ok(Self {
                mac: boot.mac,
                pairs: given.within("queue_pairs", 1..=MOST_PAIRS)?.unwrap_or(4),
                mtu: given.within("mtu", LEAST_MTU..=LARGEST_MTU)?.unwrap_or(LARGEST_MTU),
                megabits_per_second: (boot.bits_per_second / 1_000_000) as u32,
            })
        })
    }
}
