//! The GID table: the addresses that RoCE packets come from and are accepted for.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::Path;
use wasmnic_plugin::types::IpAddress;
use wasmnic_spec::inet::vlan_tag;

use crate::command::Command;
use crate::error::{Refusal::*, Result, bail, ensure};
use crate::layout::*;
use crate::limits;
use crate::nic::Nic;

pub const ROCE_V2: u8 = 2;

pub struct Gids(Vec<Option<LocalAddress>>);

impl Default for Gids {
    fn default() -> Self {
        Self(vec![None; limits::GIDS.into()])
    }
}

pub fn ip_address(gid: &[u8; 16]) -> IpAddress {
    let address = u128::from_be_bytes(*gid);
    ((address >> u64::BITS) as u64, address as u64)
}

/// A queue pair's path and a datagram's address vector have the same fields in different places.
macro_rules! path {
    ($gids:expr, $layout:ident, $gid:ident, $bytes:expr) => {{
        let source = $gids.get($layout::SRC_ADDR_INDEX.get($bytes))?;
        Ok(Path {
            source_mac: source.mac,
            destination_mac: $layout::RMAC.get($bytes),
            source_ip: source.ip,
            destination_ip: ip_address($layout::$gid.of($bytes)),
            vlan: source.vlan.map(|id| tag(id, $layout::ETH_PRIO.get($bytes))),
            traffic_class: $layout::TCLASS.get($bytes),
            hop_limit: $layout::HOP_LIMIT.get($bytes),
            flow_label: $layout::FLOW_LABEL.get($bytes),
            source_port: $layout::UDP_SPORT.get($bytes),
        })
    }};
}

impl Gids {
    pub fn addresses(&self) -> impl Iterator<Item = LocalAddress> {
        self.0.iter().flatten().copied()
    }

    pub fn connected_path(&self, path: &[u8]) -> Result<Path> {
        path!(self, ads, RGID_RIP, path)
    }

    pub fn datagram_path(&self, vector: &[u8]) -> Result<Path> {
        path!(self, av, RGID, vector)
    }

    fn get(&self, index: u8) -> Result<&LocalAddress> {
        match self.0.get(usize::from(index)) {
            Some(Some(address)) => Ok(address),
            _ => bail!(BadParameter, "GID {index} is not set"),
        }
    }
}

fn tag(id: u16, priority: u8) -> u16 {
    let mut tag = [0; vlan_tag::SIZE];
    vlan_tag::ID.set(&mut tag, id);
    vlan_tag::PRIORITY.set(&mut tag, priority);
    u16::from_be_bytes(tag)
}

pub fn query(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    use roce_addr_layout::*;
    let index = query_roce_address_in::ROCE_ADDRESS_INDEX.get(&command.input);
    let Some(slot) = nic.port.gids.0.get(usize::from(index)) else {
        bail!(BadParameter, "the table has no GID {index}");
    };
    if let Some(LocalAddress { mac, ip: (high, low), vlan }) = *slot {
        let entry = query_roce_address_out::ROCE_ADDRESS.of_mut(&mut command.output);
        SOURCE_L3_ADDRESS
            .of_mut(entry)
            .copy_from_slice([high, low].map(u64::to_be_bytes).as_flattened());
        SOURCE_MAC.set(entry, mac);
        VLAN_VALID.set(entry, vlan.is_some());
        VLAN_ID.set(entry, vlan.unwrap_or(0));
        ROCE_VERSION.set(entry, ROCE_V2);
    }
    Ok(())
}

pub fn set(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    use roce_addr_layout::*;
    let index = set_roce_address_in::ROCE_ADDRESS_INDEX.get(&command.input);
    let entry = set_roce_address_in::ROCE_ADDRESS.of(&command.input);
    let Some(slot) = nic.port.gids.0.get_mut(usize::from(index)) else {
        bail!(BadParameter, "the table has no GID {index}");
    };
    *slot = match ip_address(SOURCE_L3_ADDRESS.of(entry)) {
        (0, 0) => None,
        ip => {
            ensure!(ROCE_VERSION.get(entry) == ROCE_V2, BadParameter, "only RoCEv2 is supported");
            let vlan = VLAN_VALID.get(entry).then(|| VLAN_ID.get(entry));
            Some(LocalAddress { mac: SOURCE_MAC.get(entry), ip, vlan })
        }
    };
    nic.port.apply(host);
    Ok(())
}
