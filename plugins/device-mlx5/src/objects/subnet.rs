//! The addresses that a subnet manager has given the port, and the paths that start from them.

use firmware::error::{Refusal::*, Result};
use firmware::{ensure, error};
use mlx5_layout::{ads, av, infiniband_av};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::queue_pairs::{GlobalRoute, InfinibandPath};
use wasmnic_plugin::device::subnet::{Addresses, Identity};
use wasmnic_plugin::types::Service;
use wasmnic_spec::infiniband::{MANAGEMENT_LANE, PERMISSIVE_LID, is_multicast};

use super::gids::ip_address;
use crate::base::config::{CONNECTX_6, Config, IEEE_VENDOR_ID};

/// It offers only speeds of the vendor's own, which the port lacks.
const EXTENDED_PORT_INFO: u16 = 0xff90;

pub struct Subnet(Addresses);

/// A queue pair's path and a datagram's address vector have the same fields in different places.
macro_rules! path {
    ($subnet:expr, $local:ident, $global:ident, $gid:ident, $bytes:expr) => {{
        let source =
            $local::GRH.get($bytes).then(|| $subnet.gid($global::SRC_ADDR_INDEX.get($bytes)));
        InfinibandPath {
            source_lid: $subnet.0.lid | $subnet.path_bits($local::MLID.get($bytes).into()),
            destination_lid: $local::RLID.get($bytes),
            service_level: $local::SL.get($bytes),
            lane: 0,
            global: source.transpose()?.map(|source_gid| GlobalRoute {
                source_gid,
                destination_gid: ip_address($global::$gid.of($bytes)),
                traffic_class: $global::TCLASS.get($bytes),
                hop_limit: $global::HOP_LIMIT.get($bytes),
                flow_label: $global::FLOW_LABEL.get($bytes),
            }),
        }
    }};
}

impl Subnet {
    pub fn start(host: &mut dyn Host, config: &Config) -> Self {
        host.start_agents(&Identity {
            guid: config.guid,
            vendor_id: IEEE_VENDOR_ID,
            device_id: CONNECTX_6,
            bits_per_second: config.bits_per_second,
            blank_attributes: vec![EXTENDED_PORT_INFO],
        });
        Self(host.subnet_addresses())
    }

    pub fn refresh(&mut self, host: &mut dyn Host) {
        self.0 = host.subnet_addresses();
    }

    pub fn mtu(&self) -> u16 {
        self.0.mtu
    }

    pub fn partitions(&self) -> &[u16] {
        &self.0.partitions
    }

    /// Which of the port's LIDs this is.
    pub fn path_bits(&self, lid: u16) -> u16 {
        lid % (1 << self.0.lmc)
    }

    fn gid(&self, index: u8) -> Result<(u64, u64)> {
        let gid = self.0.gids.get(usize::from(index)).copied().flatten();
        gid.ok_or_else(|| error!(BadParameter, "GID {index} is not set"))
    }

    pub fn connected_path(&self, given: &[u8]) -> Result<InfinibandPath> {
        Ok(path!(self, ads, ads, RGID_RIP, given))
    }

    pub fn datagram_path(&self, vector: &[u8], service: Service) -> Result<InfinibandPath> {
        let mut path = path!(self, infiniband_av, av, RGID, vector);
        let (lid, has_grh) = (path.destination_lid, path.global.is_some());
        ensure!(has_grh || !is_multicast(lid), BadParameter, "multicast to {lid:#x} has no GRH");
        if service == Service::SubnetManagement {
            ensure!(!has_grh, BadParameter, "a subnet management packet has a GRH");
            path.lane = MANAGEMENT_LANE;
            path.source_lid = if lid == PERMISSIVE_LID { lid } else { path.source_lid };
        }
        Ok(path)
    }
}
