//! The entries of the GID table.

use firmware::bail;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::{
    query_roce_address_in, query_roce_address_out, roce_addr_layout, set_roce_address_in,
};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::types::RoceVersion;

use crate::base::command::Command;
use crate::objects::gids::ip_address;
use crate::objects::port::Port;

pub const ROCE_V1: u8 = 0;
pub const ROCE_V2: u8 = 2;

pub fn query(port: &Port, _: &mut dyn Host, command: &mut Command) -> Result {
    use roce_addr_layout::*;
    let index = query_roce_address_in::ROCE_ADDRESS_INDEX.get(&command.input);
    if let Some(LocalAddress { version, mac, ip: (high, low), vlan }) =
        port.gids().address(index)?
    {
        let entry = query_roce_address_out::ROCE_ADDRESS.of_mut(&mut command.output);
        SOURCE_L3_ADDRESS
            .of_mut(entry)
            .copy_from_slice([high, low].map(u64::to_be_bytes).as_flattened());
        SOURCE_MAC.set(entry, mac);
        VLAN_VALID.set(entry, vlan.is_some());
        VLAN_ID.set(entry, vlan.unwrap_or(0));
        ROCE_VERSION.set(entry, if version == RoceVersion::V1 { ROCE_V1 } else { ROCE_V2 });
    }
    Ok(())
}

pub fn set(port: &mut Port, host: &mut dyn Host, command: &mut Command) -> Result {
    use roce_addr_layout::*;
    let index = set_roce_address_in::ROCE_ADDRESS_INDEX.get(&command.input);
    let entry = set_roce_address_in::ROCE_ADDRESS.of(&command.input);
    let address = match ip_address(SOURCE_L3_ADDRESS.of(entry)) {
        (0, 0) => None,
        ip => {
            let version = match ROCE_VERSION.get(entry) {
                ROCE_V1 => RoceVersion::V1,
                ROCE_V2 => RoceVersion::V2,
                other => bail!(BadParameter, "RoCE version {other} is not supported"),
            };
            let vlan = VLAN_VALID.get(entry).then(|| VLAN_ID.get(entry));
            Some(LocalAddress { version, mac: SOURCE_MAC.get(entry), ip, vlan })
        }
    };
    port.set_gid(host, index, address)
}
