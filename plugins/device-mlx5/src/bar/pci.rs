//! What configuration space says.

use wasmnic_plugin::device::{Bar, PciFunction};

use super::gateway;
use crate::base::config::{CONNECTX_6, Config};
use crate::base::family::Identity;
use crate::base::limits;
use crate::base::limits::PAGE_SIZE;

const MELLANOX: u16 = 0x15b3;
/// The generic virtual function: it names no chip, so drivers go by the capabilities alone.
const MLX5_VIRTUAL_FUNCTION: u16 = 0x101e;
const CONNECTX_6_DX: u16 = 0x101d;
const BLUEFIELD_2: u16 = 0xa2d6;
const ETHERNET_CONTROLLER: u32 = 0x02_0000;
const INFINIBAND_CONTROLLER: u32 = 0x02_0700;

pub fn function(config: &Config) -> PciFunction {
    let size = u64::from(limits::BAR_PAGES) * PAGE_SIZE;
    let (family, mut bars) = (config.family, vec![Bar { index: 0, size, prefetchable: true }]);
    if family.subfunctions > 0 {
        let size = size * u64::from(family.subfunctions.next_power_of_two());
        bars.push(Bar { index: 2, size, prefetchable: true });
    }
    PciFunction {
        vendor_id: MELLANOX,
        device_id: match family.identity {
            _ if config.is_infiniband => CONNECTX_6,
            Identity::PhysicalFunction => CONNECTX_6_DX,
            Identity::Embedded => BLUEFIELD_2,
            Identity::VirtualFunction | Identity::Subfunction => MLX5_VIRTUAL_FUNCTION,
        },
        subsystem_vendor_id: MELLANOX,
        subsystem_id: 0,
        class_code: if config.is_infiniband { INFINIBAND_CONTROLLER } else { ETHERNET_CONTROLLER },
        revision: 0,
        bars,
        vectors: 1 << limits::LOG_EQS,
        vendor_capabilities: Vec::from_iter(family.is_physical().then(gateway::declaration)),
    }
}
