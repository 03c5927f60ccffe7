//! The one port: its link, its addresses, its registers and its counters.

pub mod congestion;
pub mod counters;
pub mod gid;
mod physical;
pub mod registers;
pub mod vport;

use wasmnic_plugin::device::Host;

use self::gid::Gids;
use self::vport::Vport;
use crate::config::Config;
use crate::nic::Nic;
use crate::queue::eq::Event;

const FCS_SIZE: u16 = 4;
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
    pub gids: Gids,
}

impl Port {
    pub fn new(config: &Config) -> Self {
        let mut node_description = [0; 64];
        node_description[..7].copy_from_slice(b"wasmnic");
        Self {
            enabled: false,
            mtu: DEFAULT_MTU,
            node_description,
            vport: Vport::new(config),
            gids: Gids::default(),
        }
    }

    /// Tells the emulator all of it.
    pub fn apply(&self, host: &mut dyn Host) {
        host.set_port_enabled(self.enabled);
        host.set_max_frame(self.mtu - FCS_SIZE);
        host.set_loopback(self.vport.loopback());
        let addresses = self.gids.addresses().filter(|_| self.vport.roce_enabled());
        host.set_addresses(&addresses.collect::<Vec<_>>());
    }

    fn is_up(&self, host: &mut dyn Host) -> bool {
        self.enabled && host.has_link()
    }

    /// The active MTU that verbs reports.
    pub fn roce_mtu(&self) -> u16 {
        1 << self.mtu.saturating_sub(ETHERNET_OVERHEAD + ROCE_OVERHEAD).clamp(256, 4096).ilog2()
    }
}

/// mlx5e reads the carrier before it enables the port, and again only after this event.
pub fn announce_link(nic: &mut Nic, host: &mut dyn Host) {
    let up = nic.port.is_up(host);
    nic.eqs.broadcast(host, Event::Port { up });
}
