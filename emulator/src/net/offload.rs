//! What hardware does to an Ethernet frame on its way out: checksums, segmentation and its tag.

use wasmnic_spec::inet::{
    ethernet, ethertype, gre, ipv4, ipv6, ipv6_extension, ipv6_jumbo, protocol, tcp, tcp_flag, udp,
};

use super::checksum;
use super::encapsulation::{find_inner, find_ip};
use super::frame::{Frame, FramePool};
use super::headers::{IpHeader, Transport};
use crate::base::limits;
use crate::wit::device::{InnerOffloads, Offloads, PartialChecksum};

#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// It, or a segment of it, would not fit a frame.
    TooLong,
    /// Segmentation of something that is neither TCP nor UDP, or into too many pieces.
    CannotSegment,
}

/// Turns what a driver posted, which has at least an Ethernet header, into finished frames.
pub fn finish(
    packet: &[u8],
    offloads: Offloads,
    pool: &mut FramePool,
    frames: &mut Vec<Frame>,
) -> Result<(), Refusal> {
    if let Some(tag) = offloads.vlan {
        let (tagged, offloads) = with_tag(packet, tag, offloads);
        return finish(&tagged, offloads, pool, frames);
    }
    let ip = find_ip(packet);
    let inner = offloads.inner.zip(ip).and_then(|(it, outer)| find_inner(packet, &outer, it.start));
    if offloads.segment_size > 0 {
        if let Some(plain) = ip.and_then(|ip| without_jumbo_option(packet, &ip)) {
            return finish(&plain, offloads, pool, frames);
        }
        let (outer, ip) = if offloads.inner.is_some() { (ip, inner) } else { (None, ip) };
        let (ip, transport) =
            ip.and_then(|ip| Some((ip, ip.transport?))).ok_or(Refusal::CannotSegment)?;
        return segment(packet, outer, (&ip, &transport), offloads, pool, frames);
    }
    if packet.len() > limits::FRAME_BYTES {
        return Err(Refusal::TooLong);
    }
    let mut frame = pool.take();
    frame.append(packet);
    if let Some(partial) = offloads.partial_checksum {
        fill_partial(&mut frame, partial);
    }
    if let Some((ip, wanted)) = inner.zip(offloads.inner) {
        fill_checksums(&mut frame, &ip, wanted.ip_checksum, wanted.transport_checksum);
    }
    if let Some(ip) = ip {
        fill_checksums(&mut frame, &ip, offloads.ip_checksum, offloads.transport_checksum);
        if offloads.transport_checksum && ip.protocol == protocol::GRE {
            fill_gre(&mut frame[ip.payload_start..]);
        }
    }
    frame.pad_to_minimum();
    frames.push(frame);
    Ok(())
}

/// Linux leaves it to the device if there is no other checksum to fill.
fn fill_gre(packet: &mut [u8]) {
    let place = gre::SIZE..gre::SIZE + size_of::<u16>();
    if packet.len() >= place.end && gre::HAS_CHECKSUM.get(packet) {
        packet[place.clone()].fill(0);
        let checksum = !checksum::sum(packet);
        packet[place].copy_from_slice(&checksum.to_be_bytes());
    }
}

fn fill_checksums(frame: &mut [u8], ip: &IpHeader, of_ip: bool, of_transport: bool) {
    if of_ip && !ip.is_v6 {
        checksum::fill_ipv4(&mut frame[ip.start..ip.payload_start]);
    }
    if let Some(transport) = ip.transport.filter(|_| of_transport) {
        let end = checksum::claimed_end(frame, ip, &transport);
        let end = end.clamp(transport.payload_start, frame.len());
        checksum::fill_transport(&mut frame[..end], ip, &transport);
    }
}

/// Also gives what is left to do.
fn with_tag(packet: &[u8], tag: u16, offloads: Offloads) -> (Vec<u8>, Offloads) {
    let (addresses, rest) = packet.split_at(ethernet::ETHERTYPE.byte_offset());
    let inserted = [ethertype::CUSTOMER_VLAN, tag].map(u16::to_be_bytes);
    let moved = |start: u16| start.saturating_add(size_of_val(&inserted) as u16);
    let partial_checksum =
        offloads.partial_checksum.map(|it| PartialChecksum { start: moved(it.start), ..it });
    let inner = offloads.inner.map(|it| InnerOffloads { start: it.start.map(moved), ..it });
    (
        [addresses, inserted.as_flattened(), rest].concat(),
        Offloads { vlan: None, partial_checksum, inner, ..offloads },
    )
}

/// The field holds the sum of the pseudo-header. One that lies outside the frame is left alone.
fn fill_partial(frame: &mut [u8], PartialChecksum { start, offset }: PartialChecksum) {
    let Some(summed) = frame.get_mut(start.into()..) else { return };
    // Zero would mean that a UDP datagram has no checksum.
    let complement = Some(!checksum::sum(summed)).filter(|&sum| sum != 0).unwrap_or(u16::MAX);
    if let Some(field) = summed.get_mut(offset.into()..).and_then(<[u8]>::first_chunk_mut) {
        *field = complement.to_be_bytes();
    }
}

/// BIG TCP gives its length in this option, which no segment may carry. A driver may take it out
/// itself, and still miss it behind MPLS.
fn without_jumbo_option(packet: &[u8], ip: &IpHeader) -> Option<Vec<u8>> {
    const JUMBO_PAYLOAD: u8 = 0xc2;
    if !ip.is_v6 || ipv6::NEXT_HEADER.get(&packet[ip.start..]) != protocol::HOP_BY_HOP {
        return None;
    }
    let (before, rest) = packet.split_at(ip.start + ipv6::SIZE);
    let (jumbo, after) = rest.split_at(ipv6_jumbo::SIZE);
    (ipv6_jumbo::LENGTH.get(jumbo) == 0 && ipv6_jumbo::OPTION.get(jumbo) == JUMBO_PAYLOAD).then(
        || {
            let mut plain = [before, after].concat();
            ipv6::NEXT_HEADER.set(&mut plain[ip.start..], ipv6_extension::NEXT_HEADER.get(jumbo));
            plain
        },
    )
}

fn segment(
    packet: &[u8],
    tunnel: Option<IpHeader>,
    (ip, transport): (&IpHeader, &Transport),
    offloads: Offloads,
    pool: &mut FramePool,
    frames: &mut Vec<Frame>,
) -> Result<(), Refusal> {
    let (headers, payload) = packet.split_at(transport.payload_start);
    let size = usize::from(offloads.segment_size);
    let count = payload.len().div_ceil(size).max(1);
    if headers.len() + size.min(payload.len()) > limits::FRAME_BYTES {
        return Err(Refusal::TooLong);
    }
    if count > limits::OFFLOAD_FRAMES {
        return Err(Refusal::CannotSegment);
    }
    for index in 0..count {
        let offset = index * size;
        let mut frame = pool.take();
        frame.append(headers);
        frame.append(&payload[offset..payload.len().min(offset + size)]);
        number_ip(&mut frame, ip, index as u16);
        let segment = &mut frame[ip.payload_start..];
        if transport.is_tcp {
            let first_only = if index == 0 { 0 } else { tcp_flag::CWR };
            let last_only = if index + 1 == count { 0 } else { tcp_flag::FIN | tcp_flag::PSH };
            tcp::FLAGS.set(segment, tcp::FLAGS.get(segment) & !(first_only | last_only));
            tcp::SEQUENCE.set(segment, tcp::SEQUENCE.get(segment).wrapping_add(offset as u32));
        } else {
            udp::LENGTH.set(segment, segment.len() as u16);
        }
        checksum::fill_transport(&mut frame, ip, transport);
        if let Some(outer) = &tunnel {
            number_ip(&mut frame, outer, index as u16);
            if outer.transport.is_some_and(|it| !it.is_tcp) {
                let datagram = &mut frame[outer.payload_start..];
                udp::LENGTH.set(datagram, datagram.len() as u16);
            }
            // Otherwise Linux has made the segments alike, and has summed the tunnel for one of them.
            fill_checksums(&mut frame, outer, false, offloads.transport_checksum);
        }
        frame.pad_to_minimum();
        frames.push(frame);
    }
    Ok(())
}

fn number_ip(frame: &mut [u8], ip: &IpHeader, index: u16) {
    let length = frame.len() - ip.start;
    let header = &mut frame[ip.start..ip.payload_start];
    if ip.is_v6 {
        ipv6::PAYLOAD_LENGTH.set(header, (length - ipv6::SIZE) as u16);
    } else {
        ipv4::TOTAL_LENGTH.set(header, length as u16);
        ipv4::IDENTIFICATION.set(header, ipv4::IDENTIFICATION.get(header).wrapping_add(index));
        checksum::fill_ipv4(header);
    }
}

#[cfg(test)]
mod tests {
    use etherparse::{PacketBuilder, SlicedPacket, TransportSlice};

    use super::*;

    const CHECKSUMS: Offloads = Offloads {
        partial_checksum: None,
        ip_checksum: true,
        transport_checksum: true,
        segment_size: 0,
        vlan: None,
        inner: None,
    };

    fn finished(packet: &[u8], offloads: Offloads) -> Result<Vec<Vec<u8>>, Refusal> {
        let mut frames = Vec::new();
        finish(packet, offloads, &mut FramePool::default(), &mut frames)?;
        Ok(frames.iter().map(|frame| frame.to_vec()).collect())
    }

    #[test]
    fn each_segment_gets_the_tag() {
        let build = |tag: Option<u16>| {
            let (link, mut packet) = (PacketBuilder::ethernet2([2; 6], [4; 6]), Vec::new());
            let ip = match tag {
                Some(tag) => link.single_vlan(tag.try_into().unwrap()).ipv4([1; 4], [2; 4], 64),
                None => link.ipv4([1; 4], [2; 4], 64),
            };
            ip.tcp(1, 2, 3, 4).write(&mut packet, &[7; 250]).unwrap();
            packet
        };
        let offloads = Offloads { segment_size: 100, ..CHECKSUMS };
        let inserted = finished(&build(None), Offloads { vlan: Some(5), ..offloads }).unwrap();
        assert_eq!(inserted.len(), 3);
        assert_eq!(Ok(inserted), finished(&build(Some(5)), offloads));
    }

    fn tagged_udp_over_ipv6(payload: &[u8]) -> Vec<u8> {
        let builder = PacketBuilder::ethernet2([2; 6], [4; 6])
            .single_vlan(7.try_into().unwrap())
            .ipv6([1; 16], [2; 16], 64)
            .udp(1000, 2000);
        let mut packet = Vec::new();
        builder.write(&mut packet, payload).unwrap();
        packet
    }

    fn tcp_over_ipv4(payload: &[u8]) -> Vec<u8> {
        let builder = PacketBuilder::ethernet2([2; 6], [4; 6])
            .ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64)
            .tcp(1000, 2000, u32::MAX - 50, 512)
            .cwr()
            .psh()
            .fin();
        let mut packet = Vec::new();
        builder.write(&mut packet, payload).unwrap();
        packet
    }

    #[test]
    fn checksums_are_filled_whatever_the_driver_left_in_them() {
        let expected = tcp_over_ipv4(b"an odd number");
        let mut posted = expected.clone();
        ipv4::CHECKSUM.set(&mut posted[14..], 0x1234);
        tcp::CHECKSUM.set(&mut posted[34..], 0x5678);
        assert_eq!(finished(&posted, CHECKSUMS), Ok(vec![expected]));
    }

    #[test]
    fn udp_segments_are_the_datagrams_that_separate_sends_would_give() {
        let payload: Vec<u8> = (0..250).collect();
        let offloads = Offloads { segment_size: 100, ..CHECKSUMS };
        let expected = payload.chunks(100).map(tagged_udp_over_ipv6).collect();
        assert_eq!(finished(&tagged_udp_over_ipv6(&payload), offloads), Ok(expected));
    }

    #[test]
    fn tcp_segments_count_on_and_keep_each_flag_where_it_belongs() {
        let offloads = Offloads { segment_size: 100, ..CHECKSUMS };
        let frames = finished(&tcp_over_ipv4(&[7; 250]), offloads).unwrap();
        let described = frames.iter().map(|frame| {
            let packet = SlicedPacket::from_ethernet(frame).unwrap();
            let Some(TransportSlice::Tcp(tcp)) = packet.transport else { panic!("not TCP") };
            assert_eq!(tcp.calc_checksum_ipv4([10, 0, 0, 1], [10, 0, 0, 2]), Ok(tcp.checksum()));
            let id = ipv4::IDENTIFICATION.get(&frame[14..]);
            (id, tcp.sequence_number(), tcp.payload().len(), tcp.cwr(), tcp.psh(), tcp.fin())
        });
        let expected = [
            (0, u32::MAX - 50, 100, true, false, false),
            (1, 49, 100, false, false, false),
            (2, 149, 50, false, true, true),
        ];
        assert_eq!(described.collect::<Vec<_>>(), expected);
    }

    /// Takes a packet, and puts other bytes in place of its ethertype.
    type Wrap = fn(&[u8]) -> Vec<u8>;

    fn behind(packet: &[u8], shim: &[u8], rest: usize) -> Vec<u8> {
        [&packet[..12], shim, &packet[rest..]].concat()
    }

    const ENCAPSULATIONS: [Wrap; 8] = [
        |it| behind(it, &[0x88, 0xa8, 0, 1, 0x81, 0, 0, 2, 0x81, 0, 0, 3], 12),
        |it| behind(it, &[0x88, 0x47, 0, 6, 0x41, 64], 14),
        |it| behind(it, &[0x81, 0, 0, 2, 0x88, 0x48, 0, 6, 0x40, 64, 0, 7, 0x41, 64], 14),
        // Ethernet pseudowires, without and with a control word.
        |it| behind(it, &[0x88, 0x47, 0, 6, 0x41, 64], 0),
        |it| behind(it, &[0x88, 0x47, 0, 6, 0x41, 64, 0, 0, 0, 0], 0),
        |it| behind(it, &[0x89, 0x2f, 0, 0, 0, 9], 12),
        |it| behind(it, &[0x89, 0x4f, 0x0f, 0xc2, 2, 3, 0, 0, 1, 255], 0),
        |it| behind(it, &[0x89, 0x4f, 0x0f, 0xc2, 2, 1 + u8::from(it[12] != 8), 0, 0, 1, 255], 14),
    ];

    fn tcp_over_ipv6(payload: &[u8]) -> Vec<u8> {
        let ethernet = PacketBuilder::ethernet2([2; 6], [4; 6]);
        let mut packet = Vec::new();
        let builder = ethernet.ipv6([1; 16], [2; 16], 64).tcp(1000, 2000, 5, 512);
        builder.write(&mut packet, payload).unwrap();
        packet
    }

    /// Holds that wrapping a packet changes nothing else about its frames, checksums included.
    #[track_caller]
    fn expect_same_frames(packet: &[u8], wrap: impl Fn(&[u8]) -> Vec<u8>) {
        let mut posted = packet.to_vec();
        let transport = find_ip(packet).unwrap().payload_start;
        tcp::CHECKSUM.set(&mut posted[transport..], 0x5678);
        for segment_size in [0, 100] {
            let offloads = Offloads { segment_size, ..CHECKSUMS };
            let expected = finished(packet, offloads).unwrap().iter().map(|it| wrap(it)).collect();
            assert_eq!(finished(&wrap(&posted), offloads), Ok(expected));
        }
    }

    #[test]
    fn offloads_reach_through_tags_labels_and_service_headers() {
        for wrap in ENCAPSULATIONS {
            expect_same_frames(&tcp_over_ipv4(&[7; 250]), wrap);
            expect_same_frames(&tcp_over_ipv6(&[7; 250]), wrap);
        }
    }

    /// Takes a frame, and gives the protocol and the payload of the outer packet.
    type Wrapping = fn(&[u8]) -> (u8, Vec<u8>);

    const TUNNELS: [Wrapping; 5] = [
        |it| (17, [&[0, 1, 0x12, 0xb5, 0, 0, 0, 0, 8, 0, 0, 0, 0, 0, 1, 0], it].concat()),
        |it| {
            (
                17,
                [&[0, 1, 0x17, 0xc1, 0, 0, 0, 0, 1, 0, 0x65, 0x58, 0, 0, 1, 0, 1, 2, 3, 0], it]
                    .concat(),
            )
        },
        |it| (47, [&[0x20, 0, 0x65, 0x58, 0, 0, 0, 9], it].concat()),
        |it| (47, [&[0, 0], &it[12..]].concat()),
        |it| (if it[12] == 8 { 4 } else { 41 }, it[14..].into()),
    ];

    fn tunnelled((protocol, mut payload): (u8, Vec<u8>)) -> Vec<u8> {
        if protocol == protocol::UDP {
            let length = payload.len() as u16;
            udp::LENGTH.set(&mut payload, length);
        }
        let (link, mut packet) = (PacketBuilder::ethernet2([6; 6], [8; 6]), Vec::new());
        link.ipv6([3; 16], [4; 16], 64).write(&mut packet, protocol.into(), &payload).unwrap();
        packet
    }

    #[test]
    fn offloads_reach_into_tunnels() {
        let inner =
            Some(InnerOffloads { ip_checksum: true, transport_checksum: true, start: None });
        for (tunnel, segment_size) in TUNNELS.into_iter().flat_map(|it| [(it, 0), (it, 100)]) {
            for packet in [tcp_over_ipv4(&[7; 250]), tcp_over_ipv6(&[7; 250])] {
                let plain = Offloads { segment_size, ..CHECKSUMS };
                let frames = finished(&packet, plain).unwrap();
                let mut posted = packet.clone();
                tcp::CHECKSUM.set(&mut posted[find_ip(&packet).unwrap().payload_start..], 0x5678);
                let offloads = Offloads { inner, transport_checksum: false, ..plain };
                let expected = frames.iter().map(|it| tunnelled(tunnel(it))).collect();
                assert_eq!(finished(&tunnelled(tunnel(&posted)), offloads), Ok(expected));
            }
        }
    }

    /// The packet with an extension header, and with another value in one address's last byte.
    fn extended(packet: &[u8], kind: u8, extension: &[u8], changed: Option<usize>) -> Vec<u8> {
        let mut packet = [&packet[..54], extension, &packet[54..]].concat();
        (packet[54], packet[20]) = (packet[20], kind);
        let length = (packet.len() - 54) as u16;
        ipv6::PAYLOAD_LENGTH.set(&mut packet[14..], length);
        changed.inspect(|&address| packet[14 + address + 15] = 99);
        packet
    }

    fn ipv6_extensions() -> [(u8, Vec<u8>, Option<usize>); 7] {
        let (source, destination) = (Some(8), Some(24));
        let (home, last, hop) = ([1; 16], [2; 16], [9; 16]);
        [
            (43, [&[0, 4, 0, 2, 0, 0, 0, 0][..], &hop, &last].concat(), destination),
            (43, [&[0, 2, 2, 1, 0, 0, 0, 0][..], &last].concat(), destination),
            (43, vec![0, 1, 3, 2, 0xfe, 0x50, 0, 0, 9, 2, 2, 0, 0, 0, 0, 0], destination),
            (43, [&[0, 4, 4, 1, 1, 0, 0, 0][..], &last, &hop].concat(), destination),
            // At the end of its route.
            (43, [&[0, 2, 0, 0, 0, 0, 0, 0][..], &hop].concat(), None),
            (60, [&[0, 2, 0, 1, 1, 0, 0xc9, 16][..], &home].concat(), source),
            (0, vec![0, 0, 5, 2, 0, 0, 1, 0], None),
        ]
    }

    #[test]
    fn ipv6_checksums_cover_the_final_destination_and_the_home_address() {
        for (kind, extension, changed) in ipv6_extensions() {
            let wrap = |packet: &[u8]| extended(packet, kind, &extension, changed);
            expect_same_frames(&tcp_over_ipv6(&[7; 250]), wrap);
            let received = wrap(&tcp_over_ipv6(&[7; 250]));
            let ip = find_ip(&received).unwrap();
            assert!(checksum::transport_is_good(&received, &ip, &ip.transport.unwrap()));
        }
        let padding = |packet: Vec<u8>, _| extended(&packet, 60, &[0, 0, 1, 4, 0, 0, 0, 0], None);
        expect_same_frames(&tcp_over_ipv6(&[7; 250]), |it| (0..12).fold(it.to_vec(), padding));
    }

    fn with_ipv4_options(packet: &[u8], options: [u8; 12], next_hop: u8) -> Vec<u8> {
        let mut packet = [&packet[..34], &options, &packet[34..]].concat();
        let length = (packet.len() - 14) as u16;
        packet[33] = next_hop;
        ipv4::HEADER_WORDS.set(&mut packet[14..], 8);
        ipv4::TOTAL_LENGTH.set(&mut packet[14..], length);
        checksum::fill_ipv4(&mut packet[14..46]);
        packet
    }

    #[test]
    fn ipv4_checksums_cover_the_end_of_a_source_route() {
        for (options, next_hop) in [
            ([1, 131, 11, 4, 10, 0, 0, 8, 10, 0, 0, 2], 9),
            ([148, 4, 0, 0, 137, 7, 4, 10, 0, 0, 2, 0], 9),
            // A route that is used up, and one that is only recorded.
            ([1, 131, 11, 12, 10, 0, 0, 8, 10, 0, 0, 9], 2),
            ([1, 7, 11, 4, 10, 0, 0, 8, 10, 0, 0, 9], 2),
        ] {
            let wrap = |packet: &[u8]| with_ipv4_options(packet, options, next_hop);
            expect_same_frames(&tcp_over_ipv4(&[7; 250]), wrap);
        }
    }

    #[test]
    fn segments_of_big_tcp_have_no_jumbo_option() {
        let mut plain = tcp_over_ipv6(&[]);
        plain.resize(200_000, 7);
        let jumbo = extended(&plain, 0, &[0, 0, 0xc2, 4, 0, 3, 0x0d, 0x12], None);
        let offloads = Offloads { segment_size: 1400, ..CHECKSUMS };
        let frames = finished(&jumbo, offloads).unwrap();
        assert_eq!((frames.len(), &frames[0]), (143, &tcp_over_ipv6(&[7; 1400])));
    }

    #[test]
    fn a_datagram_is_checked_as_far_as_its_own_length() {
        let is_good = |packet: &[u8]| {
            let ip = find_ip(packet).unwrap();
            checksum::transport_is_good(packet, &ip, &ip.transport.unwrap())
        };
        let mut packet = [&tagged_udp_over_ipv6(&[7; 30])[..], b"surplus"].concat();
        ipv6::PAYLOAD_LENGTH.set(&mut packet[18..], 8 + 30 + 7);
        assert!(is_good(&packet));
        assert_eq!(finished(&packet, CHECKSUMS), Ok(vec![packet.clone()]));
        let ip = find_ip(&packet).unwrap();
        checksum::fill_transport(&mut packet, &ip, &ip.transport.unwrap());
        assert!(!is_good(&packet));
    }

    #[test]
    fn no_damaged_packet_panics() {
        let mut random = fastrand::Rng::with_seed(2);
        let (v4, v6) = (tcp_over_ipv4(&[0; 40]), tcp_over_ipv6(&[0; 40]));
        let mut samples = vec![tagged_udp_over_ipv6(&[0; 40])];
        samples.push(with_ipv4_options(&v4, [1, 131, 11, 4, 10, 0, 0, 8, 10, 0, 0, 2], 9));
        samples.extend(ENCAPSULATIONS.map(|wrap| wrap(&v4)));
        samples.extend(ipv6_extensions().map(|(kind, it, _)| extended(&v6, kind, &it, None)));
        samples.extend(TUNNELS.map(|tunnel| tunnelled(tunnel(&v4))));
        for _ in 0..200_000 {
            let mut packet = samples[random.usize(..samples.len())].clone();
            (0..3).for_each(|_| packet[random.usize(12..70)] = random.u8(..));
            packet.truncate(random.usize(14..200));
            let start = random.bool().then(|| random.u16(..120));
            let inner = InnerOffloads { ip_checksum: true, transport_checksum: true, start };
            let (segment_size, inner) = (random.u16(..3) * 9, random.bool().then_some(inner));
            let offloads = Offloads { segment_size, inner, ..CHECKSUMS };
            let frames = finished(&packet, offloads).unwrap_or_default();
            assert!(frames.iter().all(|frame| frame.len() >= 60));
        }
    }
}
