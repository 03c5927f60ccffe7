//! BAR 0, with a page for each of virtio's four register blocks. All of it is little-endian.

use wasmnic_plugin::device::{Bar, Host, PciFunction};
use wasmnic_plugin::types::MacAddress;

use crate::config::Config;
use crate::registers::{COMMON_SIZE, Registers};

pub const BLOCK: u64 = 0x1000;
pub const BAR_SIZE: u64 = 4 * BLOCK;
pub const COMMON: u64 = 0;
pub const INTERRUPT_STATUS: u64 = 1;
pub const DEVICE: u64 = 2;
pub const NOTIFY: u64 = 3;
const DEVICE_SIZE: u64 = 17;

/// Its position among the capabilities.
pub const WINDOW_CAPABILITY: u8 = 4;

pub fn function(registers: &Registers) -> PciFunction {
    const RED_HAT: u16 = 0x1af4;
    let capability = |kind: u8, block: u64, size: u64, rest: &[u8]| {
        let start = [16 + rest.len() as u8, kind, 0, 0, 0, 0];
        [&start, &((block * BLOCK) as u32).to_le_bytes()[..], &(size as u32).to_le_bytes(), rest]
            .concat()
    };
    PciFunction {
        vendor_id: RED_HAT,
        device_id: 0x1041,
        subsystem_vendor_id: RED_HAT,
        subsystem_id: 0x0040,
        class_code: 0x02_0000,
        revision: 1,
        bars: vec![Bar { index: 0, size: BAR_SIZE, prefetchable: true }],
        vectors: registers.vectors(),
        vendor_capabilities: vec![
            capability(1, COMMON, COMMON_SIZE, &[]),
            // With a multiplier of zero, all queues share one register.
            capability(2, NOTIFY, 4, &[0; 4]),
            capability(3, INTERRUPT_STATUS, 1, &[]),
            capability(4, DEVICE, DEVICE_SIZE, &[]),
            capability(5, COMMON, 0, &[0; 4]),
        ],
    }
}

/// The block that is a network device's own.
pub fn read_device(
    config: &Config,
    mac: MacAddress,
    host: &mut impl Host,
    offset: u64,
    size: u8,
) -> u64 {
    const FULL_DUPLEX: u8 = 1;
    let block = [
        &mac.to_be_bytes()[2..],
        &u16::from(host.has_link()).to_le_bytes(),
        &config.pairs.to_le_bytes(),
        &config.mtu.to_le_bytes(),
        &config.megabits_per_second.to_le_bytes(),
        &[FULL_DUPLEX],
    ];
    let bytes = block.concat().into_iter().skip(offset as usize).take(size.into());
    bytes.rev().fold(0, |value, byte| value << u8::BITS | u64::from(byte))
}
