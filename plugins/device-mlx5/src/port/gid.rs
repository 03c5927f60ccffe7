//! The GID table: the addresses that RoCE packets come from and are accepted for.

use std::slice;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::Path;
use wasmnic_plugin::types::{IpAddress, RoceVersion};
use wasmnic_spec::inet::{traffic_class, vlan_tag};

use crate::command::Command;
use crate::error::{Refusal::*, Result, bail, error};
use crate::layout::*;
use crate::limits;
use crate::nic::Nic;

pub const ROCE_V1: u8 = 0;
pub const ROCE_V2: u8 = 2;

#[derive(Clone, Copy)]
enum Slot {
    Unused,
    Set(LocalAddress),
    /// Linux lets address handles that name it live on (`del_gid`).
    Removed,
}

pub struct Gids(Vec<Slot>);

impl Default for Gids {
    fn default() -> Self {
        Self(vec![Slot::Unused; limits::GIDS.into()])
    }
}

pub fn ip_address(gid: &[u8; 16]) -> IpAddress {
    let address = u128::from_be_bytes(*gid);
    ((address >> u64::BITS) as u64, address as u64)
}

/// A queue pair's path and a datagram's address vector have the same fields in different places.
macro_rules! path {
    ($source:ident, $layout:ident, $gid:ident, $bytes:expr) => {
        Path {
            version: $source.version,
            source_mac: $source.mac,
            destination_mac: $layout::RMAC.get($bytes),
            source_ip: $source.ip,
            destination_ip: ip_address($layout::$gid.of($bytes)),
            vlan: $source.vlan.map(|id| tag(id, $layout::ETH_PRIO.get($bytes))),
            traffic_class: $layout::TCLASS.get($bytes),
            hop_limit: $layout::HOP_LIMIT.get($bytes),
            flow_label: $layout::FLOW_LABEL.get($bytes),
            source_port: $layout::UDP_SPORT.get($bytes),
        }
    };
}

impl Gids {
    pub fn addresses(&self) -> impl Iterator<Item = LocalAddress> {
        self.0
            .iter()
            .filter_map(|slot| if let Slot::Set(address) = slot { Some(*address) } else { None })
    }

    pub fn connected_path(&self, given: &[u8]) -> Result<Path> {
        let index = ads::SRC_ADDR_INDEX.get(given);
        let source = self.get(index)?.ok_or_else(|| error!(BadParameter, "GID {index} is gone"))?;
        let mut path = path!(source, ads, RGID_RIP, given);
        // Linux gives the DSCP in both fields, and UCX in this one alone.
        if source.version == RoceVersion::V2 && ads::DSCP.get(given) != 0 {
            traffic_class::DSCP.set(slice::from_mut(&mut path.traffic_class), ads::DSCP.get(given));
        }
        Ok(path)
    }

    /// Nothing if its source address has been removed.
    pub fn datagram_path(&self, vector: &[u8]) -> Result<Option<Path>> {
        Ok(self.get(av::SRC_ADDR_INDEX.get(vector))?.map(|source| path!(source, av, RGID, vector)))
    }

    fn get(&self, index: u8) -> Result<Option<&LocalAddress>> {
        match self.0.get(usize::from(index)) {
            Some(Slot::Set(address)) => Ok(Some(address)),
            Some(Slot::Removed) => Ok(None),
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
    if let Slot::Set(LocalAddress { version, mac, ip: (high, low), vlan }) = *slot {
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

pub fn set(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    use roce_addr_layout::*;
    let index = set_roce_address_in::ROCE_ADDRESS_INDEX.get(&command.input);
    let entry = set_roce_address_in::ROCE_ADDRESS.of(&command.input);
    let Some(slot) = nic.port.gids.0.get_mut(usize::from(index)) else {
        bail!(BadParameter, "the table has no GID {index}");
    };
    *slot = match ip_address(SOURCE_L3_ADDRESS.of(entry)) {
        (0, 0) => Slot::Removed,
        ip => {
            let version = match ROCE_VERSION.get(entry) {
                ROCE_V1 => RoceVersion::V1,
                ROCE_V2 => RoceVersion::V2,
                other => bail!(BadParameter, "RoCE version {other} is not supported"),
            };
            let vlan = VLAN_VALID.get(entry).then(|| VLAN_ID.get(entry));
            Slot::Set(LocalAddress { version, mac: SOURCE_MAC.get(entry), ip, vlan })
        }
    };
    nic.port.apply(host);
    Ok(())
}
