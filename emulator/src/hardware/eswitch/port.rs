//! The NIC's port: whether it passes frames, and which RDMA packets are its own.

use rustc_hash::{FxHashMap, FxHashSet};
use wasmnic_spec::inet::vlan_tag;

use crate::base::ids::Qpn;
use crate::base::limits;
use crate::net::{Envelope, Ip, LinkLayer, Mac, Route, Station};
use crate::subnet::Adapter;
use crate::wit::port::LocalAddress;
use crate::wit::steering::Casts;

pub struct Port {
    link_layer: LinkLayer,
    /// On InfiniBand, once the device has started it.
    pub adapter: Option<Box<Adapter>>,
    enabled: bool,
    max_frame: usize,
    /// The sent Ethernet frames that this NIC also receives.
    loopback: Casts,
    addresses: FxHashSet<(Mac, Ip, u16, u8)>,
    /// Those of `addresses`: a macvlan has its own.
    macs: FxHashSet<Mac>,
    multicast: FxHashMap<Ip, Vec<Qpn>>,
}

impl Default for Port {
    fn default() -> Self {
        Self::on(LinkLayer::Ethernet)
    }
}

impl Port {
    pub fn on(link_layer: LinkLayer) -> Self {
        Self {
            link_layer,
            adapter: None,
            enabled: false,
            max_frame: limits::FRAME_BYTES,
            loopback: Casts::empty(),
            addresses: FxHashSet::default(),
            macs: FxHashSet::default(),
            multicast: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn link_layer(&self) -> LinkLayer {
        self.link_layer
    }

    /// An InfiniBand port sends only what its state allows.
    #[inline(always)]
    pub fn is_open_to(&self, frame: &[u8]) -> bool {
        self.enabled && self.adapter.as_ref().is_none_or(|adapter| adapter.sends(frame))
    }

    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub fn set_enabled(&mut self, enabled: bool) {
        self.enabled = enabled;
    }

    #[inline]
    pub fn fits(&self, frame: &[u8]) -> bool {
        frame.len() <= self.max_frame
    }

    pub fn set_max_frame(&mut self, length: usize) {
        self.max_frame = length.min(limits::FRAME_BYTES);
    }

    pub fn echoes(&self, cast: Casts) -> bool {
        self.loopback.contains(cast)
    }

    pub fn set_loopback(&mut self, frames: Casts) {
        self.loopback = frames;
    }

    pub fn set_addresses(&mut self, addresses: &[LocalAddress]) {
        let key = |local: &LocalAddress| {
            (Mac(local.mac), Ip::from(local.ip), vlan_id(local.vlan), local.version as u8)
        };
        self.addresses = addresses.iter().map(key).collect();
        self.macs = addresses.iter().map(|local| Mac(local.mac)).collect();
    }

    /// Whether packets in this envelope are for the NIC that sends them.
    #[inline]
    pub fn loops_back(&self, envelope: &Envelope) -> bool {
        match envelope.station() {
            Station::Mac(mac) => mac == envelope.source_mac() || self.macs.contains(&mac),
            Station::Lid(lid) => self.adapter.as_ref().is_some_and(|adapter| adapter.has_lid(lid)),
        }
    }

    pub fn set_members(&mut self, group: Ip, members: Vec<Qpn>) -> bool {
        let has_room =
            self.multicast.len() < limits::MULTICAST_GROUPS || self.multicast.contains_key(&group);
        if members.is_empty() {
            self.multicast.remove(&group);
        } else if has_room && members.len() <= limits::MULTICAST_MEMBERS {
            self.multicast.insert(group, members);
        } else {
            return false;
        }
        true
    }

    pub fn members(&self, group: Ip) -> &[Qpn] {
        self.multicast.get(&group).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn takes_roce_for(&self, mac: Mac, route: &Route, tag: Option<u16>) -> bool {
        let (ip, version) = (route.ip.destination, route.network.version());
        match mac.is_group() {
            true => self.multicast.contains_key(&ip),
            false => self.addresses.contains(&(mac, ip, vlan_id(tag), version as u8)),
        }
    }
}

/// A tag with id 0 only carries a priority, and counts as no tag.
fn vlan_id(tag: Option<u16>) -> u16 {
    tag.map_or(0, |tag| vlan_tag::ID.get(&tag.to_be_bytes()))
}
