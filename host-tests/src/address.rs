//! Where a NIC is on the network.

use std::net::{Ipv4Addr, Ipv6Addr};

/// The last byte of the Ethernet address also ends the IP addresses, and is the LID.
#[derive(Clone, Copy)]
pub struct Address {
    pub mac: u64,
}

impl Address {
    pub fn lid(self) -> u16 {
        (self.mac as u8).into()
    }

    pub fn gid(self, ipv6: bool) -> [u8; 16] {
        let host = self.mac as u8;
        match ipv6 {
            true => Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, host.into()).octets(),
            false => Ipv4Addr::new(10, 0, 0, host).to_ipv6_mapped().octets(),
        }
    }
}
