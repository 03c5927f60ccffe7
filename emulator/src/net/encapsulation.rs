//! Finding the IP packet in a frame that is to be sent.
//!
//! Linux leaves a checksum to the device behind any tag or label, and not every driver says where it is.

use wasmnic_spec::inet::{ethernet, ethertype, hsr, ipv4, mpls, network_service_header, vlan};

use super::headers::IpHeader;
use super::tunnel::Tunnel;

/// An ethertype, and where its payload starts.
type Layer = (u16, usize);

/// Bounds the search, which may have to try two readings of an MPLS payload.
const PSEUDOWIRES: u8 = 4;
const CONTROL_WORD: usize = 4;

pub fn find_ip(frame: &[u8]) -> Option<IpHeader> {
    descend(frame, after_ethernet(frame, 0)?, PSEUDOWIRES)
}

/// The packet in a tunnel. A driver asks only for tunnels that it knows the device to know.
pub fn find_inner(frame: &[u8], outer: &IpHeader, start: Option<u16>) -> Option<IpHeader> {
    let Some(start) = start.map(usize::from) else {
        let inner = Tunnel::find(frame, outer, |_| true)?.inner;
        return descend(frame, (inner.ethertype, inner.payload_start), PSEUDOWIRES);
    };
    let is_inside = start >= outer.transport.map_or(outer.payload_start, |it| it.payload_start);
    let parse = |kind| IpHeader::parse(frame, kind, start).filter(|_| is_inside);
    parse(ethertype::IPV4).or_else(|| parse(ethertype::IPV6))
}

fn after_ethernet(frame: &[u8], start: usize) -> Option<Layer> {
    let end = start + ethernet::SIZE;
    Some((ethernet::ETHERTYPE.get(frame.get(start..end)?), end))
}

fn descend(frame: &[u8], (mut kind, mut start): Layer, pseudowires: u8) -> Option<IpHeader> {
    loop {
        let header = |size| frame.get(start..start + size);
        (kind, start) = match kind {
            ethertype::CUSTOMER_VLAN | ethertype::SERVICE_VLAN => {
                (vlan::ETHERTYPE.get(header(vlan::SIZE)?), start + vlan::SIZE)
            }
            ethertype::HSR | ethertype::HSR_VERSION_0 => {
                (hsr::ETHERTYPE.get(header(hsr::SIZE)?), start + hsr::SIZE)
            }
            ethertype::NETWORK_SERVICE_HEADER => after_service_header(frame, start)?,
            ethertype::MPLS | ethertype::MPLS_MULTICAST => {
                if mpls::BOTTOM_OF_STACK.get(header(mpls::SIZE)?) {
                    return after_labels(frame, start + mpls::SIZE, pseudowires);
                }
                (kind, start + mpls::SIZE)
            }
            _ => return IpHeader::parse(frame, kind, start),
        };
    }
}

fn after_service_header(frame: &[u8], start: usize) -> Option<Layer> {
    use network_service_header::{NEXT_PROTOCOL, SIZE, WORDS};
    let header = frame.get(start..start + SIZE)?;
    let end = start + SIZE.max(usize::from(WORDS.get(header)) * 4);
    match NEXT_PROTOCOL.get(header) {
        1 => Some((ethertype::IPV4, end)),
        2 => Some((ethertype::IPV6, end)),
        3 => after_ethernet(frame, end),
        4 => Some((ethertype::NETWORK_SERVICE_HEADER, end)),
        5 => Some((ethertype::MPLS, end)),
        _ => None,
    }
}

/// MPLS does not name its payload, so this goes by the first four bits, as RFC 4385 describes.
fn after_labels(frame: &[u8], start: usize, pseudowires: u8) -> Option<IpHeader> {
    let pseudowire =
        |start| descend(frame, after_ethernet(frame, start)?, pseudowires.checked_sub(1)?);
    let likeliest = match ipv4::VERSION.get(frame.get(start..start + ipv4::SIZE)?) {
        0 => pseudowire(start + CONTROL_WORD),
        4 => IpHeader::parse(frame, ethertype::IPV4, start),
        6 => IpHeader::parse(frame, ethertype::IPV6, start),
        _ => None,
    };
    likeliest.or_else(|| pseudowire(start))
}
