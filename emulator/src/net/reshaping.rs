//! Puts tags and tunnels' headers on a frame, and takes them off.

use wasmnic_spec::inet::{ethernet, ethertype, ipv4, ipv6, protocol, udp, vlan};

use super::checksum;
use super::flow::flow_of;
use super::headers::Headers;

const ADDRESSES: usize = ethernet::ETHERTYPE.byte_offset();
/// Where RFC 7348 wants a tunnel's source ports.
const DYNAMIC_PORTS: u16 = 0xc000;

pub fn insert(frame: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    if offset <= frame.len() {
        frame.splice(offset..offset, bytes.iter().copied());
    }
}

/// It leaves at least an Ethernet header.
pub fn remove(frame: &mut Vec<u8>, offset: usize, length: usize) {
    if offset.max(ethernet::SIZE) + length <= frame.len() {
        frame.drain(offset..offset + length);
    }
}

pub fn pop_vlan(frame: &mut Vec<u8>) {
    if Headers::parse(frame).vlan.is_some() {
        remove(frame, ADDRESSES, vlan::SIZE);
    }
}

/// `outer` is whole but for its lengths, checksum and source port. One that is not IP stays as it is,
/// and less than an Ethernet header is left out.
pub fn wrap(frame: &mut Vec<u8>, outer: &[u8], keeps_link_header: bool) {
    let link_size = |it: &Headers| ethernet::SIZE + it.vlan.map_or(0, |_| vlan::SIZE);
    if outer.len() < ethernet::SIZE {
        return;
    }
    let (flow, link) = (flow_of(frame), Headers::parse(outer));
    let dropped = if keeps_link_header { 0 } else { link_size(&Headers::parse(frame)) };
    frame.splice(..dropped.min(frame.len()), outer.iter().copied());
    let start = link_size(&link);
    let header_size = match link.ethertype {
        ethertype::IPV4 => ipv4::SIZE,
        ethertype::IPV6 => ipv6::SIZE,
        _ => return,
    };
    if outer.len() < start + header_size {
        return;
    }
    let (header, datagram) = frame[start..].split_at_mut(header_size);
    let length = datagram.len() as u16;
    let protocol = if header_size == ipv4::SIZE {
        ipv4::TOTAL_LENGTH.set(header, length.wrapping_add(ipv4::SIZE as u16));
        checksum::fill_ipv4(header);
        ipv4::PROTOCOL.get(header)
    } else {
        ipv6::PAYLOAD_LENGTH.set(header, length);
        ipv6::NEXT_HEADER.get(header)
    };
    if protocol == protocol::UDP && outer.len() >= start + header_size + udp::SIZE {
        udp::LENGTH.set(datagram, length);
        udp::SOURCE_PORT.set(datagram, flow as u16 | DYNAMIC_PORTS);
    }
}

#[cfg(test)]
mod tests {
    use etherparse::{PacketBuilder, SlicedPacket, TransportSlice};

    use super::*;

    fn datagram(is_v6: bool, payload: &[u8]) -> Vec<u8> {
        let (link, mut frame) = (PacketBuilder::ethernet2([2; 6], [4; 6]), Vec::new());
        let ip = if is_v6 { link.ipv6([1; 16], [3; 16], 9) } else { link.ipv4([1; 4], [3; 4], 9) };
        ip.udp(0, 4789).write(&mut frame, payload).unwrap();
        frame
    }

    #[test]
    fn a_wrapped_frame_is_a_whole_datagram_behind_any_tag() {
        for (is_v6, is_tagged) in [(false, false), (false, true), (true, false), (true, true)] {
            let (inner, mut outer) = (datagram(false, b"inside"), datagram(is_v6, &[8; 8]));
            is_tagged.then(|| insert(&mut outer, ADDRESSES, &[0x81, 0, 0, 5]));
            let mut frame = inner.clone();
            wrap(&mut frame, &outer, true);
            pop_vlan(&mut frame);
            let packet = SlicedPacket::from_ethernet(&frame).unwrap();
            let Some(TransportSlice::Udp(udp)) = packet.transport else { panic!("it is not UDP") };
            assert_eq!(udp.payload(), [&[8; 8][..], &inner].concat());
            assert!(udp.source_port() >= DYNAMIC_PORTS);
            assert!(checksum::ip_is_good(&frame, &Headers::parse(&frame).ip.unwrap()));
        }
    }

    #[test]
    fn an_outer_header_may_end_anywhere() {
        let (inner, outer) = (datagram(false, b"inner"), datagram(true, b""));
        for length in 0..outer.len() {
            let mut frame = inner.clone();
            wrap(&mut frame, &outer[..length], true);
            let added = if length < ethernet::SIZE { 0 } else { length };
            assert_eq!(frame[added..], inner);
        }
    }
}
