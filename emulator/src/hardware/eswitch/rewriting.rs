//! A rule's changes to a frame's outer headers and its notes.

use wasmnic_spec::inet::{ethernet, ipv4, ipv6, tcp, udp, vlan};

use super::matching::{Subject, register};
use crate::net::{Headers, IpHeader, Notes, checksum, reshaping};
use crate::wit::steering::{Change, Copied, Edit, Field, Operand};

/// Whether it leaves the frame's bytes alone.
pub fn is_of_notes(edit: &Edit) -> bool {
    matches!(edit, Edit::Change(change) if change.field as u8 >= Field::Register0 as u8)
}

pub fn edit(frame: &mut Vec<u8>, notes: &mut Notes, edit: &Edit, vxlan_ports: &[u16]) {
    match *edit {
        Edit::Change(change) if is_of_notes(edit) => {
            change_notes(&Subject::new(frame, vxlan_ports), notes, change);
        }
        Edit::Change(change) => change_header(frame, notes, change),
        Edit::PopVlan => reshaping::pop_vlan(frame),
        Edit::Insert((offset, ref bytes)) => reshaping::insert(frame, offset.into(), bytes),
        Edit::Remove((offset, length)) => reshaping::remove(frame, offset.into(), length.into()),
        Edit::Wrap(ref outer) => reshaping::wrap(frame, outer, true),
        Edit::WrapPacket(ref outer) => reshaping::wrap(frame, outer, false),
        Edit::UnwrapPacket(ref link) => {
            if let Some(ip) = Subject::new(frame, vxlan_ports).tunnel().and_then(|it| it.inner.ip) {
                frame.splice(..ip.start, link.iter().copied());
            }
        }
        Edit::Unwrap => {
            let start = Subject::new(frame, vxlan_ports).tunnel().and_then(|it| it.link_start);
            frame.drain(..start.unwrap_or(0));
        }
    }
}

/// Nothing if the frame lacks the field.
fn result_of(subject: &Subject, notes: &Notes, change: Change) -> Option<u64> {
    let old = subject.value(change.field, false, notes)?;
    let value = match change.operand {
        Operand::Constant(value) => value,
        Operand::Addend(addend) => old.wrapping_add(addend),
        Operand::Copied(Copied { field, shift }) => {
            subject.value(field, false, notes).unwrap_or(0).rotate_left(shift as u32)
        }
    };
    Some(old & !change.mask | value & change.mask)
}

pub fn change_notes(subject: &Subject, notes: &mut Notes, change: Change) {
    let new = result_of(subject, notes, change).unwrap_or(0) as u32;
    *register(change.field).map_or(&mut notes.metadata, |it| &mut notes.registers[it]) = new;
}

/// A checksum that was right stays right, and a wrong one stays wrong.
fn change_header(frame: &mut [u8], notes: &Notes, change: Change) {
    let (subject, field) = (Subject::new(frame, &[]), change.field);
    let (Some(new), headers) = (result_of(&subject, notes, change), subject.headers) else {
        return;
    };
    let Some(ip) = headers.ip else { return put(frame, &headers, field, new) };

    let (header, segment) = (ip.start..ip.payload_start, covered_by_transport(frame, &ip));
    let header_sum = checksum::sum(&frame[header.clone()]);
    put(frame, &headers, field, new);
    if !ip.is_v6 {
        let (header, now) = (&mut frame[header.clone()], ipv4::CHECKSUM);
        now.set(header, checksum::adjust(now.get(header), header_sum, checksum::sum(header)));
    }
    let now = covered_by_transport(frame, &ip);
    let (adjust, header) =
        (|it| checksum::adjust(it, segment, now), &mut frame[ip.payload_start..]);
    match ip.transport {
        Some(it) if it.is_tcp => tcp::CHECKSUM.set(header, adjust(tcp::CHECKSUM.get(header))),
        // To UDP, zero means that there is no checksum.
        Some(_) if udp::CHECKSUM.get(header) != 0 => {
            let adjusted = adjust(udp::CHECKSUM.get(header));
            udp::CHECKSUM.set(header, if adjusted == 0 { u16::MAX } else { adjusted });
        }
        _ => {}
    }
}

/// The sum of all that can be changed and that TCP's or UDP's checksum covers.
fn covered_by_transport(frame: &[u8], ip: &IpHeader) -> u16 {
    let addresses = match ip.is_v6 {
        true => ipv6::SOURCE.byte_offset()..ipv6::SIZE,
        false => ipv4::SOURCE.byte_offset()..ipv4::SIZE,
    };
    let end = ip.transport.map_or(ip.payload_start, |it| it.payload_start);
    let sums = [&frame[ip.start..][addresses], &frame[ip.payload_start..end]].map(checksum::sum);
    checksum::add(sums[0], sums[1])
}

/// The frame has the field. Those that say what follows them cannot be changed.
fn put(frame: &mut [u8], headers: &Headers, field: Field, value: u64) {
    match (field, &headers.ip) {
        (Field::DestinationMac, _) => ethernet::DESTINATION.set(frame, value),
        (Field::SourceMac, _) => ethernet::SOURCE.set(frame, value),
        (Field::VlanTag, _) => vlan::TAG.set(&mut frame[ethernet::SIZE..], value as u16),
        (_, Some(ip)) => {
            let (header, segment) = frame[ip.start..].split_at_mut(ip.payload_start - ip.start);
            if ip.is_v6 {
                put_ipv6(header, field, value)
            } else {
                put_ipv4(header, field, value)
            }
            put_transport(segment, field, value);
        }
        _ => {}
    }
}

fn put_ipv4(header: &mut [u8], field: Field, value: u64) {
    match field {
        Field::TrafficClass => ipv4::TRAFFIC_CLASS.set(header, value as u8),
        Field::HopLimit => ipv4::TIME_TO_LIVE.set(header, value as u8),
        Field::SourceIpLow => ipv4::SOURCE.set(header, value as u32),
        Field::DestinationIpLow => ipv4::DESTINATION.set(header, value as u32),
        _ => {}
    }
}

fn put_ipv6(header: &mut [u8], field: Field, value: u64) {
    let put_half = |address: &mut [u8; 16], half: usize| {
        address.as_chunks_mut().0[half] = value.to_be_bytes();
    };
    match field {
        Field::TrafficClass => ipv6::TRAFFIC_CLASS.set(header, value as u8),
        Field::HopLimit => ipv6::HOP_LIMIT.set(header, value as u8),
        Field::FlowLabel => ipv6::FLOW_LABEL.set(header, value as u32),
        Field::SourceIpHigh => put_half(ipv6::SOURCE.of_mut(header), 0),
        Field::SourceIpLow => put_half(ipv6::SOURCE.of_mut(header), 1),
        Field::DestinationIpHigh => put_half(ipv6::DESTINATION.of_mut(header), 0),
        Field::DestinationIpLow => put_half(ipv6::DESTINATION.of_mut(header), 1),
        _ => {}
    }
}

fn put_transport(header: &mut [u8], field: Field, value: u64) {
    match field {
        Field::TcpSourcePort => tcp::SOURCE_PORT.set(header, value as u16),
        Field::TcpDestinationPort => tcp::DESTINATION_PORT.set(header, value as u16),
        Field::TcpFlags => tcp::FLAGS.set(header, value as u16),
        Field::TcpSequence => tcp::SEQUENCE.set(header, value as u32),
        Field::TcpAcknowledgement => tcp::ACKNOWLEDGEMENT.set(header, value as u32),
        Field::UdpSourcePort => udp::SOURCE_PORT.set(header, value as u16),
        Field::UdpDestinationPort => udp::DESTINATION_PORT.set(header, value as u16),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use etherparse::PacketBuilder;

    use super::*;

    fn built(is_v6: bool, is_tcp: bool, host: u8, hops: u8, port: u16) -> Vec<u8> {
        let (link, mut frame) = (PacketBuilder::ethernet2([2; 6], [4; 6]), Vec::new());
        let mut address = [9; 16];
        address[15] = host;
        let ip = match is_v6 {
            true => link.ipv6([1; 16], address, hops),
            false => link.ipv4([1; 4], *address.last_chunk().unwrap(), hops),
        };
        match is_tcp {
            true => ip.tcp(1, port, 3, 4).write(&mut frame, b"payload").unwrap(),
            false => ip.udp(1, port).write(&mut frame, b"payload").unwrap(),
        }
        frame
    }

    #[test]
    fn an_edited_frame_is_the_one_that_would_have_been_built_so() {
        for (is_v6, is_tcp) in [(false, false), (false, true), (true, false), (true, true)] {
            let mut frame = built(is_v6, is_tcp, 1, 64, 80);
            for (field, mask, operand) in [
                (Field::DestinationIpLow, 0xff, Operand::Constant(200)),
                (Field::HopLimit, 0xff, Operand::Addend(0xff)),
                (Field::TcpDestinationPort, 0xffff, Operand::Constant(8080)),
                (Field::UdpDestinationPort, 0xffff, Operand::Addend(8000)),
            ] {
                change_header(&mut frame, &Notes::default(), Change { field, mask, operand });
            }
            assert_eq!(frame, built(is_v6, is_tcp, 200, 63, 8080));
        }
    }
}
