//! Explicit congestion notification in the IP header.

use wasmnic_spec::inet::{CONGESTION_EXPERIENCED, ipv4, ipv6, traffic_class};

use super::checksum;
use super::headers::IpHeader;

const CAPABLE: u8 = 2;

fn with_code(class: u8, code: u8) -> u8 {
    let mut class = [class];
    traffic_class::ECN.set(&mut class, code);
    class[0]
}

/// The traffic class with which a sender asks for marks in place of drops.
pub fn capable(class: u8) -> u8 {
    with_code(class, CAPABLE)
}

pub fn not_capable(class: u8) -> u8 {
    with_code(class, 0)
}

pub fn is_capable(ip: &IpHeader) -> bool {
    traffic_class::ECN.get(&[ip.traffic_class]) != 0
}

#[inline]
pub fn is_marked(ip: &IpHeader) -> bool {
    traffic_class::ECN.get(&[ip.traffic_class]) == CONGESTION_EXPERIENCED
}

/// The ICRC does not cover the traffic class, so it stays right.
pub fn mark(frame: &mut [u8], ip: &IpHeader) {
    let class = with_code(ip.traffic_class, CONGESTION_EXPERIENCED);
    let header = &mut frame[ip.start..ip.payload_start];
    if ip.is_v6 {
        ipv6::TRAFFIC_CLASS.set(header, class);
    } else {
        ipv4::TRAFFIC_CLASS.set(header, class);
        checksum::fill_ipv4(header);
    }
}
