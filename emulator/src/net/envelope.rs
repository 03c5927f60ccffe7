//! The headers before a BTH: Ethernet, and then IP and UDP or a GRH; or an LRH, and maybe a GRH.

use wasmnic_spec::inet::{ethernet, ethertype, ipv4, ipv6, protocol, udp, vlan};
use wasmnic_spec::infiniband::{BTH_FOLLOWS, GRH_FOLLOWS, is_multicast, lrh};
use wasmnic_spec::roce;

use super::address::{Cast, Ip, Mac, Station};
use super::checksum;
use super::infiniband::GRH_END;
use super::link_layer::LinkLayer;
use crate::wit::RoceVersion;
use crate::wit::queue_pairs::{GlobalRoute, InfinibandPath, Path, RocePath};

const LONGEST: usize = ethernet::SIZE + vlan::SIZE + ipv6::SIZE + udp::SIZE;

/// Built once for a path. Only the lengths and the IPv4 checksum differ between its packets.
#[derive(Clone, PartialEq)]
pub struct Envelope {
    bytes: [u8; LONGEST],
    link_layer: LinkLayer,
    /// Where the ICRC begins: at the IP header, or at the LRH.
    covered_start: u8,
    ip_end: u8,
    bth_start: u8,
    /// Of the IP header as it is here.
    ip_sum: u16,
    /// The peer, or the multicast group.
    pub destination: Ip,
}

impl Envelope {
    #[inline]
    pub fn new(path: &Path) -> Self {
        match path {
            Path::Roce(path) => Self::of_roce(path),
            Path::Infiniband(path) => Self::of_infiniband(path),
        }
    }

    pub fn of_infiniband(path: &InfinibandPath) -> Self {
        let mut bytes = [0; LONGEST];
        let (next_header, bth_start) =
            path.global.map_or((BTH_FOLLOWS, lrh::SIZE), |_| (GRH_FOLLOWS, GRH_END));
        lrh::LANE.set(&mut bytes, path.lane);
        lrh::SERVICE_LEVEL.set(&mut bytes, path.service_level);
        lrh::NEXT_HEADER.set(&mut bytes, next_header);
        lrh::DLID.set(&mut bytes, path.destination_lid);
        lrh::SLID.set(&mut bytes, path.source_lid);
        path.global.inspect(|route| write_ipv6(&mut bytes[lrh::SIZE..], route, protocol::BTH));
        let group = path.global.filter(|_| is_multicast(path.destination_lid));
        Self {
            bytes,
            link_layer: LinkLayer::Infiniband,
            covered_start: 0,
            ip_end: bth_start as u8,
            bth_start: bth_start as u8,
            ip_sum: 0,
            destination: group
                .map_or(Ip::of_lid(path.destination_lid), |it| it.destination_gid.into()),
        }
    }

    fn of_roce(path: &RocePath) -> Self {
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
            let &RocePath { traffic_class, hop_limit, flow_label, .. } = path;
            let (source_gid, destination_gid) = (path.source_ip, path.destination_ip);
            let route =
                GlobalRoute { source_gid, destination_gid, traffic_class, hop_limit, flow_label };
            write_ipv6(ip, &route, if has_udp { protocol::UDP } else { protocol::BTH });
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
        let [covered_start, ip_end, bth_start] = [ip_start, ip_end, bth_start].map(|at| at as u8);
        let link_layer = LinkLayer::Ethernet;
        Self { bytes, link_layer, covered_start, ip_end, bth_start, ip_sum, destination }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.bth_start.into()]
    }

    #[inline(always)]
    pub fn covered_start(&self) -> usize {
        self.covered_start.into()
    }

    /// What follows a packet's headers: its payload, the padding and the ICRC.
    #[inline(always)]
    pub fn tail_length(payload: usize) -> usize {
        payload.next_multiple_of(4) + roce::ICRC_SIZE
    }

    #[inline(always)]
    pub fn link_layer(&self) -> LinkLayer {
        self.link_layer
    }

    #[inline(always)]
    pub fn station(&self) -> Station {
        self.link_layer.destination_of(&self.bytes)
    }

    #[inline(always)]
    pub fn is_multicast(&self) -> bool {
        self.link_layer.cast_of(&self.bytes) != Cast::Unicast
    }

    pub fn source_mac(&self) -> Mac {
        Mac(ethernet::SOURCE.get(&self.bytes))
    }

    /// Fills in the lengths of a frame that begins with this envelope and has its final size.
    #[inline(always)]
    pub fn seal(&self, frame: &mut [u8]) {
        let (ip_start, ip_end) = (self.covered_start(), usize::from(self.ip_end));
        let payload_length = (frame.len() - ip_end) as u16;
        if self.link_layer == LinkLayer::Infiniband {
            lrh::WORDS.set(frame, (frame.len() / 4) as u16);
            if ip_end == GRH_END {
                ipv6::PAYLOAD_LENGTH.set(&mut frame[lrh::SIZE..], payload_length);
            }
            return;
        }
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

fn write_ipv6(header: &mut [u8], route: &GlobalRoute, next_header: u8) {
    ipv6::VERSION.set(header, 6);
    ipv6::TRAFFIC_CLASS.set(header, route.traffic_class);
    ipv6::FLOW_LABEL.set(header, route.flow_label);
    ipv6::NEXT_HEADER.set(header, next_header);
    ipv6::HOP_LIMIT.set(header, route.hop_limit);
    *ipv6::SOURCE.of_mut(header) = Ip::from(route.source_gid).0.to_be_bytes();
    *ipv6::DESTINATION.of_mut(header) = Ip::from(route.destination_gid).0.to_be_bytes();
}
