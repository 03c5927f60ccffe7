//! The PCI function.

use wasmnic_plugin::device::{Bar, PciFunction};

use crate::base::{limits, map};

const AMAZON: u16 = 0x1d0f;
/// The first generation of which libfabric expects RDMA reads and writes.
const EFA_2: u16 = 0xefa2;
const ETHERNET_CONTROLLER: u32 = 0x02_00_00;

pub fn function() -> PciFunction {
    PciFunction {
        vendor_id: AMAZON,
        device_id: EFA_2,
        subsystem_vendor_id: AMAZON,
        subsystem_id: EFA_2,
        class_code: ETHERNET_CONTROLLER,
        revision: 0,
        bars: vec![
            Bar {
                index: map::REGISTER_BAR,
                size: map::REGISTER_BAR_SIZE.into(),
                prefetchable: false,
            },
            Bar {
                index: map::SEND_QUEUE_BAR,
                size: map::SEND_QUEUE_BAR_SIZE.into(),
                prefetchable: true,
            },
        ],
        vectors: limits::VECTORS,
        vendor_capabilities: Vec::new(),
    }
}
