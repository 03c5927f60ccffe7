//! The PCI function.

use wasmnic_plugin::device::{Bar, PciFunction};

use crate::base::{limits, vectors};

pub const REGISTERS: u8 = 2;
/// A page for each queue pair, where the kernel rings its send doorbell. No capability lets it push
/// whole entries there. It maps the BAR for write combining, so the MSI-X table has to be elsewhere.
pub const SEND_DOORBELLS: u8 = 4;
pub const DOORBELL_PAGE: u64 = 64 << 10;

const HUAWEI: u16 = 0x19e5;
const WITH_ROCE: u16 = 0xa228;
const HIP09: u8 = 0x30;
const ETHERNET_CONTROLLER: u32 = 0x02_0000;

pub fn function() -> PciFunction {
    PciFunction {
        vendor_id: HUAWEI,
        device_id: WITH_ROCE,
        subsystem_vendor_id: HUAWEI,
        subsystem_id: 0,
        class_code: ETHERNET_CONTROLLER,
        revision: HIP09,
        bars: vec![
            Bar { index: REGISTERS, size: 1 << 20, prefetchable: true },
            Bar {
                index: SEND_DOORBELLS,
                size: DOORBELL_PAGE << limits::LOG_QPS,
                prefetchable: true,
            },
        ],
        vectors: vectors::COUNT,
        vendor_capabilities: Vec::new(),
    }
}
