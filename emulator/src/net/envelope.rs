//! The headers around a RoCE packet: Ethernet, and then IP and UDP or a GRH.

use wasmnic_spec::inet::{ethernet, ethertype, ipv4, ipv6, protocol, udp, vlan};
use wasmnic_spec::roce;

use super::address::{Ip, Mac};
use super::checksum;
use crate::wit::RoceVersion;
use crate::wit::queue_pairs::Path;

const LONGEST: usize = ethernet::SIZE + vlan::SIZE + ipv6::SIZE + udp::SIZE;

/// Built once for a path. Only the lengths and the IPv4 checksum differ between its packets.
#[derive(Clone, PartialEq)]
pub struct Envelope {
    bytes: [u8; LONGEST],
    ip_start: u8,
    ip_end: u8,
    bth_start: u8,
    /// Of the IP header as it is here.
    ip_sum: u16,
    pub destination: Ip,
}

impl Envelope {
    pub fn new(path: &Path) -> Self {
        let (source, destination) = (Ip::from(path.source_ip), Ip::from(path.destination_ip));
        let has_udp = path.version == RoceVersion::V2;
        let v4_addresses = source.v4().zip(destination.v4()).filter(|_| has_udp);
        let ethertype = match (has_udp, v4_addresses) {
            (false, _) => ethertype::ROCE,
            (true, Some(_)) => ethertype::IPV4,
            (true, None) => ethertype::IPV6,
        };

        let mut bytes = [0; LONGEST];
        ethernet::DESTINATION.set(&mut bytes, path.destination_mac);
        ethernet::SOURCE.set(&mut bytes, path.source_mac);
        ethernet::ETHERTYPE.set(&mut bytes, ethertype);
        let mut ip_start = ethernet::SIZE;
        if let Some(tag) = path.vlan {
            ethernet::ETHERTYPE.set(&mut bytes, ethertype::CUSTOMER_VLAN);
            vlan::TAG.set(&mut bytes[ip_start..], tag);
            vlan::ETHERTYPE.set(&mut bytes[ip_start..], ethertype);
            ip_start += vlan::SIZE;
        }

        let ip = &mut bytes[ip_start..];
        let ip_end = if let Some((source, destination)) = v4_addresses {
            ipv4::VERSION.set(ip, 4);
            ipv4::HEADER_WORDS.set(ip, (ipv4::SIZE / 4) as u8);
            ipv4::TRAFFIC_CLASS.set(ip, path.traffic_class);
            ipv4::DONT_FRAGMENT.set(ip, true);
            ipv4::TIME_TO_LIVE.set(ip, path.hop_limit);
            ipv4::PROTOCOL.set(ip, protocol::UDP);
            ipv4::SOURCE.set(ip, source);
            ipv4::DESTINATION.set(ip, destination);
            ip_start + ipv4::SIZE
        } else {
            ipv6::VERSION.set(ip, 6);
            ipv6::TRAFFIC_CLASS.set(ip, path.traffic_class);
            ipv6::FLOW_LABEL.set(ip, path.flow_label);
            ipv6::NEXT_HEADER.set(ip, if has_udp { protocol::UDP } else { protocol::BTH });
            ipv6::HOP_LIMIT.set(ip, path.hop_limit);
            *ipv6::SOURCE.of_mut(ip) = source.0.to_be_bytes();
            *ipv6::DESTINATION.of_mut(ip) = destination.0.to_be_bytes();
            ip_start + ipv6::SIZE
        };

        let mut bth_start = ip_end;
        if has_udp {
            // The UDP checksum stays zero, as on hardware: the ICRC does its job.
            udp::SOURCE_PORT.set(&mut bytes[ip_end..], path.source_port);
            udp::DESTINATION_PORT.set(&mut bytes[ip_end..], roce::UDP_PORT);
            bth_start += udp::SIZE;
        }
        let ip_sum = checksum::sum(&bytes[ip_start..ip_end]);
        let [ip_start, ip_end, bth_start] = [ip_start, ip_end, bth_start].map(|at| at as u8);
        Self { bytes, ip_start, ip_end, bth_start, ip_sum, destination }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.bth_start.into()]
    }

    #[inline(always)]
    pub fn ip_start(&self) -> usize {
        self.ip_start.into()
    }

    /// What follows a packet's headers: its payload, the padding and the ICRC.
    #[inline(always)]
    pub fn tail_length(payload: usize) -> usize {
        payload.next_multiple_of(4) + roce::ICRC_SIZE
    }

    pub fn destination_mac(&self) -> Mac {
        Mac::destination_of(&self.bytes)
    }

    pub fn source_mac(&self) -> Mac {
        Mac(ethernet::SOURCE.get(&self.bytes))
    }

    /// Fills in the lengths of a frame that begins with this envelope and has its final size.
    #[inline(always)]
    pub fn seal(&self, frame: &mut [u8]) {
        let (ip_start, ip_end) = (self.ip_start(), usize::from(self.ip_end));
        let payload_length = (frame.len() - ip_end) as u16;
        if self.bth_start > self.ip_end {
            udp::LENGTH.set(&mut frame[ip_end..], payload_length);
        }
        let ip = &mut frame[ip_start..ip_end];
        if let Ok(ip) = <&mut [u8; ipv4::SIZE]>::try_from(&mut *ip) {
            let length = payload_length + ipv4::SIZE as u16;
            ipv4::TOTAL_LENGTH.set(ip, length);
            ipv4::CHECKSUM.set(ip, !checksum::add(self.ip_sum, length));
        } else {
            ipv6::PAYLOAD_LENGTH.set(ip, payload_length);
        }
    }
}
