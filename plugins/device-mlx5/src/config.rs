//! Who the device says it is.

use wasmnic_plugin::device::{Bar, PciFunction};
use wasmnic_plugin::types::{Boot, MacAddress};

use crate::{bar, limits};

const MELLANOX: u16 = 0x15b3;
/// The generic virtual function: it names no chip, so drivers go by the capabilities alone.
const MLX5_VIRTUAL_FUNCTION: u16 = 0x101e;
const ETHERNET_CONTROLLER: u32 = 0x02_0000;

pub const IEEE_VENDOR_ID: u32 = 0x02c9;
pub const BOARD_ID: &[u8; 16] = b"WASMNIC000000001";

#[derive(Clone, Copy)]
pub struct Config {
    pub mac: MacAddress,
    pub guid: u64,
    /// Major, minor and subminor.
    pub firmware_version: [u16; 3],
}

impl Config {
    pub fn new(boot: &Boot) -> Result<Self, String> {
        boot.refuse_parameters()?;
        Ok(Self { mac: boot.mac, guid: eui64(boot.mac), firmware_version: [22, 40, 1000] })
    }
}

fn eui64(mac: MacAddress) -> u64 {
    let [_, _, a, b, c, d, e, f] = mac.to_be_bytes();
    u64::from_be_bytes([a, b, c, 0xff, 0xfe, d, e, f])
}

pub fn pci_function() -> PciFunction {
    let size = u64::from(limits::BAR_PAGES) * bar::PAGE_SIZE;
    PciFunction {
        vendor_id: MELLANOX,
        device_id: MLX5_VIRTUAL_FUNCTION,
        subsystem_vendor_id: MELLANOX,
        subsystem_id: 0,
        class_code: ETHERNET_CONTROLLER,
        revision: 0,
        bars: vec![Bar { index: 0, size, prefetchable: true }],
        vectors: 1 << limits::LOG_EQS,
        vendor_capabilities: Vec::new(),
    }
}
