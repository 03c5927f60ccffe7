//! What configuration space says.

use wasmnic_plugin::device::{Bar, PciFunction};

use super::gateway;
use crate::base::config::Config;
use crate::base::limits;
use crate::base::limits::PAGE_SIZE;

const MELLANOX: u16 = 0x15b3;
/// The generic virtual function: it names no chip, so drivers go by the capabilities alone.
const MLX5_VIRTUAL_FUNCTION: u16 = 0x101e;
const CONNECTX_6_DX: u16 = 0x101d;
const ETHERNET_CONTROLLER: u32 = 0x02_0000;

pub fn function(config: &Config) -> PciFunction {
    let size = u64::from(limits::BAR_PAGES) * PAGE_SIZE;
    PciFunction {
        vendor_id: MELLANOX,
        device_id: if config.is_physical { CONNECTX_6_DX } else { MLX5_VIRTUAL_FUNCTION },
        subsystem_vendor_id: MELLANOX,
        subsystem_id: 0,
        class_code: ETHERNET_CONTROLLER,
        revision: 0,
        bars: vec![Bar { index: 0, size, prefetchable: true }],
        vectors: 1 << limits::LOG_EQS,
        vendor_capabilities: Vec::from_iter(config.is_physical.then(gateway::declaration)),
    }
}
