//! The GID table: the addresses that RoCE packets come from and are accepted for.

use std::slice;

use firmware::error::{Refusal::*, Result};
use firmware::{bail, error};
use mlx5_layout::{ads, av};
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::RocePath;
use wasmnic_plugin::types::{IpAddress, RoceVersion};
use wasmnic_spec::inet::{traffic_class, vlan_tag};

use crate::base::limits;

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
        RocePath {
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
    pub fn address(&self, index: u16) -> Result<Option<LocalAddress>> {
        match self.0.get(usize::from(index)) {
            Some(Slot::Set(address)) => Ok(Some(*address)),
            Some(_) => Ok(None),
            None => bail!(BadParameter, "the table has no GID {index}"),
        }
    }

    pub(super) fn set(&mut self, index: u16, address: Option<LocalAddress>) -> Result {
        self.address(index)?;
        self.0[usize::from(index)] = address.map_or(Slot::Removed, Slot::Set);
        Ok(())
    }

    pub fn addresses(&self) -> impl Iterator<Item = LocalAddress> {
        self.0
            .iter()
            .filter_map(|slot| if let Slot::Set(address) = slot { Some(*address) } else { None })
    }

    pub fn connected_path(&self, given: &[u8]) -> Result<RocePath> {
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
    pub fn datagram_path(&self, vector: &[u8]) -> Result<Option<RocePath>> {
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
