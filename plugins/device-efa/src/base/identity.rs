//! The NIC's addresses. Its one GID is the link-local IPv6 address of its MAC, so a peer's GID
//! gives that peer's MAC with no address resolution.

use std::net::Ipv6Addr;

use wasmnic_plugin::device::port::LocalAddress;
use wasmnic_plugin::device::queue_pairs::RocePath;
use wasmnic_plugin::types::{Boot, IpAddress, MacAddress, RoceVersion};

const LINK_LOCAL: u64 = 0xfe80 << 48;
/// RFC 4291's modified EUI-64 inverts this bit of the first byte, and puts two bytes in the middle.
const UNIVERSAL: u8 = 0x02;
const FILLER: [u8; 2] = [0xff, 0xfe];
const MULTICAST: u8 = 0x01;

const HOP_LIMIT: u8 = 64;
const FIRST_SOURCE_PORT: u16 = 0xc000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gid(pub IpAddress);

impl Gid {
    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let address = u128::from_be_bytes(bytes);
        Self(((address >> u64::BITS) as u64, address as u64))
    }

    pub fn address(self) -> Ipv6Addr {
        let (high, low) = self.0;
        Ipv6Addr::from_bits(u128::from(high) << u64::BITS | u128::from(low))
    }
}

/// An efa NIC, as the network knows it.
#[derive(Clone, Copy)]
pub struct Node {
    pub gid: Gid,
    mac: MacAddress,
}

impl Node {
    fn with_mac(mac: MacAddress) -> Self {
        let [_, _, a, b, c, d, e, f] = mac.to_be_bytes();
        let interface = u64::from_be_bytes([a ^ UNIVERSAL, b, c, FILLER[0], FILLER[1], d, e, f]);
        Self { gid: Gid((LINK_LOCAL, interface)), mac }
    }

    /// Nothing if no NIC can have that GID.
    pub fn with_gid(gid: Gid) -> Option<Self> {
        let [a, b, c, _, _, d, e, f] = gid.0.1.to_be_bytes();
        let node = Self::with_mac(u64::from_be_bytes([0, 0, a ^ UNIVERSAL, b, c, d, e, f]));
        (node.gid == gid && a & MULTICAST == 0).then_some(node)
    }

    pub fn guid(self) -> [u8; 8] {
        self.gid.0.1.to_be_bytes()
    }

    pub fn local_address(self) -> LocalAddress {
        LocalAddress { version: RoceVersion::V2, mac: self.mac, ip: self.gid.0, vlan: None }
    }

    /// `flow` tells this sender's packets from those of its other queue pairs.
    pub fn path_to(self, peer: Self, flow: u16) -> RocePath {
        RocePath {
            version: RoceVersion::V2,
            source_mac: self.mac,
            destination_mac: peer.mac,
            source_ip: self.gid.0,
            destination_ip: peer.gid.0,
            vlan: None,
            traffic_class: 0,
            hop_limit: HOP_LIMIT,
            flow_label: 0,
            source_port: FIRST_SOURCE_PORT | flow,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub node: Node,
    pub gigabits_per_second: u16,
}

impl Identity {
    pub fn new(boot: &Boot) -> Self {
        let gigabits = boot.bits_per_second.div_ceil(1_000_000_000);
        let gigabits_per_second = gigabits.try_into().unwrap_or(u16::MAX);
        Self { node: Node::with_mac(boot.mac), gigabits_per_second }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mac_of(gid: &str) -> Option<MacAddress> {
        let gid = Gid::from_bytes(gid.parse::<Ipv6Addr>().unwrap().octets());
        Node::with_gid(gid).map(|node| node.mac)
    }

    #[test]
    fn only_the_link_local_address_of_a_unicast_mac_is_a_nics() {
        assert_eq!(mac_of("fe80::5054:ff:fe12:3456"), Some(0x5254_0012_3456));
        let others = ["fd00::5054:ff:fe12:3456", "fe80::1", "fe80::5154:ff:fe12:3456", "::"];
        assert_eq!(others.map(mac_of), [None; 4]);
    }
}
