//! The addresses that a TCP or UDP checksum covers. With a source route or a home address, they
//! are not those of the IP header.

use wasmnic_spec::inet::{ipv4, ipv6, ipv6_extension, ipv6_routing, protocol};

use super::address::Ip;
use super::headers::IpHeader;

/// The original source and the final destination.
#[inline]
pub fn endpoints(packet: &[u8], ip: &IpHeader) -> (Ip, Ip) {
    let header = &packet[ip.start..ip.payload_start];
    match ip.is_v6 {
        true => of_ipv6(header, ip),
        false => (ip.source, end_of_ipv4_route(&header[ipv4::SIZE..]).unwrap_or(ip.destination)),
    }
}

fn end_of_ipv4_route(mut options: &[u8]) -> Option<Ip> {
    const END: u8 = 0;
    const NOTHING: u8 = 1;
    const LOOSE_ROUTE: u8 = 131;
    const STRICT_ROUTE: u8 = 137;
    loop {
        options = match *options {
            [] | [END, ..] => return None,
            [NOTHING, ref rest @ ..] => rest,
            [LOOSE_ROUTE | STRICT_ROUTE, length, pointer, ..] => {
                let route = options.get(3..length.into()).filter(|_| pointer <= length)?;
                return Some(Ip::from_v4(u32::from_be_bytes(*route.last_chunk()?)));
            }
            [_, length @ 2..=u8::MAX, ..] => options.get(length.into()..)?,
            _ => return None,
        };
    }
}

fn of_ipv6(header: &[u8], ip: &IpHeader) -> (Ip, Ip) {
    let (mut source, mut destination) = (ip.source, ip.destination);
    let (mut kind, mut rest) = (ipv6::NEXT_HEADER.get(header), &header[ipv6::SIZE..]);
    while rest.len() >= ipv6_extension::SIZE {
        let size = (1 + usize::from(ipv6_extension::LENGTH.get(rest))) * ipv6_extension::SIZE;
        let Some(extension) = rest.split_off(..size) else { break };
        match kind {
            protocol::ROUTING => {
                destination = end_of_ipv6_route(extension, destination).unwrap_or(destination);
            }
            protocol::DESTINATION_OPTIONS => source = home_address(extension).unwrap_or(source),
            _ => {}
        }
        kind = ipv6_extension::NEXT_HEADER.get(extension);
    }
    (source, destination)
}

fn end_of_ipv6_route(header: &[u8], next_hop: Ip) -> Option<Ip> {
    const SOURCE_ROUTE: u8 = 0;
    const MOBILE: u8 = 2;
    const RPL: u8 = 3;
    const SEGMENTS: u8 = 4;
    let route = &header[ipv6_routing::SIZE..];
    let address = match ipv6_routing::KIND.get(header) {
        _ if ipv6_routing::SEGMENTS_LEFT.get(header) == 0 => return None,
        SOURCE_ROUTE | MOBILE => *route.last_chunk()?,
        SEGMENTS => *route.first_chunk()?,
        RPL => {
            let mut address = next_hop.0.to_be_bytes();
            let own = &mut address[ipv6_routing::LAST_ELIDED.get(header).into()..];
            let end = route.len().checked_sub(ipv6_routing::PADDING.get(header).into())?;
            own.copy_from_slice(&route[end.checked_sub(own.len())?..end]);
            address
        }
        _ => return None,
    };
    Some(Ip(u128::from_be_bytes(address)))
}

/// Mobile IPv6's, from RFC 6275.
fn home_address(header: &[u8]) -> Option<Ip> {
    const ONE_BYTE_OF_PADDING: u8 = 0;
    const HOME_ADDRESS: u8 = 0xc9;
    let mut options = &header[2..];
    loop {
        options = match *options {
            [ONE_BYTE_OF_PADDING, ref rest @ ..] => rest,
            [HOME_ADDRESS, _, ref rest @ ..] => {
                return Some(Ip(u128::from_be_bytes(*rest.first_chunk()?)));
            }
            [_, length, ref rest @ ..] => rest.get(length.into()..)?,
            _ => return None,
        };
    }
}
