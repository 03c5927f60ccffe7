//! The GID table: the addresses that RoCE packets come from and are accepted for.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use hns_layout::{gmv_tb_a, gmv_tb_b, qpc, ud_send_wqe};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::RocePath;
use wasmnic_plugin::types::{IpAddress, RoceVersion};
use wasmnic_spec::inet::{traffic_class, vlan_tag};

use crate::base::config::mac_from;
use crate::base::limits;

const VERSION_1: u8 = 0;
const KINDS: u8 = 3;

pub struct Gids(Vec<Option<LocalAddress>>);

impl Default for Gids {
    fn default() -> Self {
        Self(vec![None; limits::GIDS])
    }
}

/// A queue pair's context and a datagram's entry have the same fields in different places.
macro_rules! path {
    ($source:ident, $layout:ident: $class:ident, $label:ident, $bytes:expr) => {
        RocePath {
            version: $source.version,
            source_mac: $source.mac,
            destination_mac: mac_from($layout::DMAC.of($bytes)),
            source_ip: $source.ip,
            destination_ip: ip_address($layout::DGID.of($bytes)),
            vlan: $source.vlan.map(|id| tag(id, $layout::SL.get($bytes))),
            traffic_class: whole_class($source.version, $layout::$class.get($bytes)),
            hop_limit: $layout::HOPLIMIT.get($bytes),
            flow_label: $layout::$label.get($bytes),
            source_port: $layout::UDPSPN.get($bytes),
        }
    };
}

impl Gids {
    /// Takes the two descriptors of the command. A GID of zeros clears the entry.
    pub fn set(&mut self, host: &mut dyn Host, first: &[u8], second: &[u8]) -> Result {
        let kind = gmv_tb_a::VF_SGID_TYPE.get(first);
        ensure!(kind < KINDS, BadParameter, "GID type {kind}");
        let address = LocalAddress {
            version: if kind == VERSION_1 { RoceVersion::V1 } else { RoceVersion::V2 },
            mac: mac_from(gmv_tb_b::SMAC.of(second)),
            ip: ip_address(gmv_tb_a::VF_SGID.of(first)),
            vlan: gmv_tb_a::VF_VLAN_EN.get(first).then(|| gmv_tb_a::VF_VLAN_ID.get(first)),
        };
        self.0[usize::from(gmv_tb_b::SGID_IDX.get(second))] =
            Some(address).filter(|it| it.ip != (0, 0));
        self.apply(host);
        Ok(())
    }

    pub fn apply(&self, host: &mut dyn Host) {
        host.set_addresses(&Vec::from_iter(self.0.iter().flatten().copied()));
    }

    /// Nothing if the table lacks its source.
    pub fn connected_path(&self, context: &[u8]) -> Option<RocePath> {
        let source = self.0.get(usize::from(qpc::GMV_IDX.get(context)))?.as_ref()?;
        Some(path!(source, qpc: TC, FL, context))
    }

    pub fn datagram_path(&self, entry: &[u8]) -> Option<RocePath> {
        let source = self.0[usize::from(ud_send_wqe::SGID_INDEX.get(entry))].as_ref()?;
        Some(path!(source, ud_send_wqe: TCLASS, FLOW_LABEL, entry))
    }
}

fn ip_address(gid: &[u8; 16]) -> IpAddress {
    let address = u128::from_be_bytes(*gid);
    ((address >> u64::BITS) as u64, address as u64)
}

/// For RoCEv2 the driver gives the DSCP alone.
fn whole_class(version: RoceVersion, given: u8) -> u8 {
    let mut class = [0];
    traffic_class::DSCP.set(&mut class, given);
    if version == RoceVersion::V2 { class[0] } else { given }
}

fn tag(id: u16, priority: u8) -> u16 {
    let mut tag = [0; vlan_tag::SIZE];
    vlan_tag::ID.set(&mut tag, id);
    vlan_tag::PRIORITY.set(&mut tag, priority);
    u16::from_be_bytes(tag)
}
