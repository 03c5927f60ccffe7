//! Addresses of links and networks.

use std::net::{Ipv4Addr, Ipv6Addr};

use wasmnic_spec::inet::ethernet;

/// In the low 48 bits, first byte most significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mac(pub u64);

/// Whom a link delivers a frame to.
#[derive(Clone, Copy, PartialEq)]
pub enum Station {
    Mac(Mac),
    Lid(u16),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cast {
    Unicast,
    Multicast,
    Broadcast,
}

impl Mac {
    const GROUP: u64 = 0x0100_0000_0000;
    const BROADCAST: Self = Self(0xffff_ffff_ffff);

    pub fn destination_of(frame: &[u8]) -> Self {
        Self(ethernet::DESTINATION.get(frame))
    }

    pub fn is_group(self) -> bool {
        self.0 & Self::GROUP != 0
    }

    pub fn cast(self) -> Cast {
        match self {
            Self::BROADCAST => Cast::Broadcast,
            _ if self.is_group() => Cast::Multicast,
            _ => Cast::Unicast,
        }
    }
}

impl From<[u8; 6]> for Mac {
    fn from([a, b, c, d, e, f]: [u8; 6]) -> Self {
        Self(u64::from_be_bytes([0, 0, a, b, c, d, e, f]))
    }
}

/// Either version, as in a GID: IPv4 is `::ffff:a.b.c.d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ip(pub u128);

impl Ip {
    pub fn from_v4(address: u32) -> Self {
        Self(Ipv4Addr::from_bits(address).to_ipv6_mapped().to_bits())
    }

    /// Within a subnet, a peer is known by its LID.
    pub fn of_lid(lid: u16) -> Self {
        Self(lid.into())
    }

    pub fn v4(self) -> Option<u32> {
        Ipv6Addr::from_bits(self.0).to_ipv4_mapped().map(Ipv4Addr::to_bits)
    }

    pub fn halves(self) -> (u64, u64) {
        ((self.0 >> u64::BITS) as u64, self.0 as u64)
    }
}

impl From<(u64, u64)> for Ip {
    fn from((high, low): (u64, u64)) -> Self {
        Self(u128::from(high) << u64::BITS | u128::from(low))
    }
}
