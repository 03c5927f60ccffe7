//! The one port. Each change of it reaches the emulator.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use mlx5_layout::nic_vport_context;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::Path;
use wasmnic_plugin::types::Service;

use super::gids::Gids;
use super::subnet::Subnet;
use super::vport::Vport;
use crate::base::config::Config;
use crate::base::limits;

pub const FCS_SIZE: u16 = 4;
/// What the device's MTU counts beyond the netdev's: a header, a VLAN tag and the FCS.
const ETHERNET_OVERHEAD: u16 = 22;
/// What Linux sets aside for RoCE's headers, in `iboe_get_mtu`.
const ROCE_OVERHEAD: u16 = 96;
const DEFAULT_MTU: u16 = 1500 + ETHERNET_OVERHEAD;

pub struct Port {
    enabled: bool,
    mtu: u16,
    node_description: [u8; 64],
    vport: Vport,
    gids: Gids,
    /// With none, the port is Ethernet.
    subnet: Option<Subnet>,
}

impl Port {
    pub fn new(host: &mut dyn Host, config: &Config) -> Self {
        let mut node_description = [0; 64];
        node_description[..7].copy_from_slice(b"wasmnic");
        Self {
            enabled: false,
            mtu: DEFAULT_MTU,
            node_description,
            vport: Vport::new(config, DEFAULT_MTU),
            gids: Gids::default(),
            subnet: config.is_infiniband.then(|| Subnet::start(host, config)),
        }
    }

    /// Tells the emulator all of it.
    pub fn apply(&self, host: &mut dyn Host) {
        host.set_port_enabled(self.enabled);
        if self.subnet.is_some() {
            return;
        }
        host.set_max_frame(self.mtu - FCS_SIZE);
        host.set_loopback(self.vport.loopback());
        let addresses = self.gids.addresses().filter(|_| self.vport.roce_enabled());
        host.set_addresses(&addresses.collect::<Vec<_>>());
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub fn is_up(&self, host: &mut dyn Host) -> bool {
        self.enabled && host.has_link()
    }

    /// Says whether that is a change.
    pub fn enable(&mut self, host: &mut dyn Host, enabled: bool) -> bool {
        let changes = std::mem::replace(&mut self.enabled, enabled) != enabled;
        if changes {
            self.apply(host);
        }
        changes
    }

    pub fn mtu(&self) -> u16 {
        self.mtu
    }

    /// The active MTU that verbs reports.
    pub fn active_mtu(&self) -> u16 {
        let room = self.mtu.saturating_sub(ETHERNET_OVERHEAD + ROCE_OVERHEAD);
        self.subnet().map_or(1 << room.clamp(256, 4096).ilog2(), Subnet::mtu)
    }

    pub fn subnet(&self) -> Option<&Subnet> {
        self.subnet.as_ref()
    }

    pub fn follow_subnet(&mut self, host: &mut dyn Host) {
        self.subnet.iter_mut().for_each(|subnet| subnet.refresh(host));
    }

    pub fn check_partition(&self, index: u16) -> Result {
        let count = self.subnet().map_or(1, |subnet| subnet.partitions().len());
        ensure!(usize::from(index) < count, BadParameter, "the table has no P_Key {index}");
        Ok(())
    }

    pub fn connected_path(&self, given: &[u8]) -> Result<Path> {
        match &self.subnet {
            Some(subnet) => subnet.connected_path(given).map(Path::Infiniband),
            None => self.gids.connected_path(given).map(Path::Roce),
        }
    }

    /// Nothing if its source address has been removed.
    #[inline]
    pub fn datagram_path(&self, vector: &[u8], service: Service) -> Result<Option<Path>> {
        Ok(match &self.subnet {
            Some(subnet) => Some(Path::Infiniband(subnet.datagram_path(vector, service)?)),
            None => self.gids.datagram_path(vector)?.map(Path::Roce),
        })
    }

    pub fn set_mtu(&mut self, host: &mut dyn Host, mtu: u16) -> Result {
        ensure!((ETHERNET_OVERHEAD..=limits::PORT_MTU).contains(&mtu), BadParameter, "MTU {mtu}");
        self.mtu = mtu;
        self.apply(host);
        Ok(())
    }

    pub fn gids(&self) -> &Gids {
        &self.gids
    }

    pub fn set_gid(
        &mut self,
        host: &mut dyn Host,
        index: u16,
        address: Option<LocalAddress>,
    ) -> Result {
        self.gids.set(index, address).map(|()| self.apply(host))
    }

    pub fn assign_address(&mut self, address: u64) {
        self.vport.assign(address);
    }

    pub fn vport_context(&self) -> &[u8; nic_vport_context::SIZE] {
        self.vport.context()
    }

    pub fn modify_vport(&mut self, host: &mut dyn Host, selected: &[u8], given: &[u8]) {
        self.vport.modify(selected, given);
        self.apply(host);
    }

    pub fn node_description(&self) -> &[u8] {
        &self.node_description
    }

    pub fn describe_node(&mut self, host: &mut dyn Host, description: &[u8]) {
        self.subnet.is_some().then(|| host.set_node_description(description));
        self.node_description.copy_from_slice(description);
    }
}
