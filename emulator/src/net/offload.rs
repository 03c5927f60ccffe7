//! What hardware does to an Ethernet frame on its way out: checksums and segmentation.

use wasmnic_spec::inet::{ipv4, ipv6, tcp, tcp_flag, udp};

use super::{Frame, FramePool, Headers, IpHeader, Transport, checksum};
use crate::limits;
use crate::plugin::wit::device::{Offloads, PartialChecksum};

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
    let ip = Headers::parse(packet).ip;
    if offloads.segment_size > 0 {
        let (ip, transport) =
            ip.and_then(|ip| Some((ip, ip.transport?))).ok_or(Refusal::CannotSegment)?;
        return segment(packet, &ip, &transport, offloads.segment_size.into(), pool, frames);
    }
    if packet.len() > limits::FRAME_BYTES {
        return Err(Refusal::TooLong);
    }
    let mut frame = pool.take();
    frame.append(packet);
    if let Some(partial) = offloads.partial_checksum {
        fill_partial(&mut frame, partial);
    }
    if let Some(ip) = ip {
        if offloads.ip_checksum && !ip.is_v6 {
            checksum::fill_ipv4(&mut frame[ip.start..ip.payload_start]);
        }
        if let Some(transport) = ip.transport.filter(|_| offloads.transport_checksum) {
            let end = ip.claimed_end.clamp(transport.payload_start, frame.len());
            checksum::fill_transport(&mut frame[..end], &ip, &transport);
        }
    }
    frame.pad_to_minimum();
    frames.push(frame);
    Ok(())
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

fn segment(
    packet: &[u8],
    ip: &IpHeader,
    transport: &Transport,
    size: usize,
    pool: &mut FramePool,
    frames: &mut Vec<Frame>,
) -> Result<(), Refusal> {
    let (headers, payload) = packet.split_at(transport.payload_start);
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
    };

    fn finished(packet: &[u8], offloads: Offloads) -> Result<Vec<Vec<u8>>, Refusal> {
        let mut frames = Vec::new();
        finish(packet, offloads, &mut FramePool::default(), &mut frames)?;
        Ok(frames.iter().map(|frame| frame.to_vec()).collect())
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

    #[test]
    fn no_damaged_packet_panics() {
        let mut random = fastrand::Rng::with_seed(2);
        let samples = [tcp_over_ipv4(&[0; 40]), tagged_udp_over_ipv6(&[0; 40])];
        for _ in 0..20_000 {
            let mut packet = samples[random.usize(..2)].clone();
            (0..3).for_each(|_| packet[random.usize(12..70)] = random.u8(..));
            packet.truncate(random.usize(14..120));
            let offloads = Offloads { segment_size: random.u16(..3) * 9, ..CHECKSUMS };
            let frames = finished(&packet, offloads).unwrap_or_default();
            assert!(frames.iter().all(|frame| frame.len() >= 60));
        }
    }
}
