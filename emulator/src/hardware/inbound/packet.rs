//! A received RDMA packet, and where its parts lie.

use std::ops::Range;

use wasmnic_spec::inet::{ethernet, ipv4, ipv6};
use wasmnic_spec::infiniband::lrh;
use wasmnic_spec::roce::{ICRC_SIZE, Psn, bth};

use super::opcodes::Opcodes;
use crate::memory::{Denied, Dma};
use crate::net::infiniband::{self, REPLY_HOP_LIMIT};
use crate::net::{Cast, Frame, Headers, Ip, LinkLayer, PayloadCheck, Route, checksum, ecn};
use crate::wit::device::{InfinibandOrigin, Network, Origin, RoceOrigin};
use crate::wit::queue_pairs::{Path, RocePath};

pub struct Packet {
    frame: Frame,
    shape: Shape,
    unchecked: Option<PayloadCheck>,
}

/// What consecutive middle packets of a message have in common.
#[derive(Clone, Copy)]
struct Shape {
    /// The IP header or GRH, which may be empty.
    ip_start: u16,
    ip_end: u16,
    bth_start: u16,
    payload_start: u16,
    payload_end: u16,
    icrc_start: u16,
    /// InfiniBand has none.
    network: Option<Network>,
    vlan: Option<u16>,
    is_marked: bool,
}

impl Packet {
    /// Gives the frame back if it is cut short, or its IP checksum is wrong.
    #[inline]
    pub fn of_roce(
        frame: Frame,
        Route { network, ip, bth_start }: Route,
        vlan: Option<u16>,
        opcodes: &Opcodes,
    ) -> Result<Self, Frame> {
        let is_whole = (bth_start + bth::SIZE + ICRC_SIZE..=frame.len()).contains(&ip.claimed_end);
        if !is_whole || !checksum::ip_is_good(&frame, &ip) {
            return Err(frame);
        }
        let (outer, inner) = (ip.start..ip.payload_start, bth_start..ip.claimed_end);
        let mut packet = Self::with_parts(frame, outer, inner, opcodes)?;
        let shape = &mut packet.shape;
        (shape.network, shape.vlan, shape.is_marked) = (Some(network), vlan, ecn::is_marked(&ip));
        Ok(packet)
    }

    #[inline]
    pub fn of_infiniband(frame: Frame, opcodes: &Opcodes) -> Result<Self, Frame> {
        let end = frame.len();
        match infiniband::check(&frame).filter(|_| infiniband::has_sound_grh(&frame)) {
            Some(start) => Self::with_parts(frame, lrh::SIZE..start, start..end, opcodes),
            None => Err(frame),
        }
    }

    /// `transport` is from the BTH through the ICRC.
    #[inline(always)]
    fn with_parts(
        frame: Frame,
        ip: Range<usize>,
        transport: Range<usize>,
        opcodes: &Opcodes,
    ) -> Result<Self, Frame> {
        let (header, icrc_start) = (&frame[transport.start..], transport.end - ICRC_SIZE);
        let payload_start = transport.start + opcodes.header_length(header);
        let payload_end = icrc_start - usize::from(bth::PAD_COUNT.get(header));
        if payload_end < payload_start {
            return Err(frame);
        }
        let shape = Shape {
            ip_start: ip.start as u16,
            ip_end: ip.end as u16,
            bth_start: transport.start as u16,
            payload_start: payload_start as u16,
            payload_end: payload_end as u16,
            icrc_start: icrc_start as u16,
            network: None,
            vlan: None,
            is_marked: false,
        };
        Ok(Self { frame, shape, unchecked: None })
    }

    /// Whether a frame differs from this one only in its payload's content, its ICRC, AckReq, and
    /// by one in the PSN.
    #[inline(always)]
    pub fn precedes(&self, next: &[u8]) -> bool {
        let (start, end) = (usize::from(self.shape.bth_start), self.shape.payload_start.into());
        let (same, extensions) = (..start + bth::ACK_REQUEST.byte_offset(), start + bth::SIZE..end);
        let (own, psn) = (&*self.frame, |frame: &[u8]| Psn::new(bth::PSN.get(&frame[start..])));
        next.len() == own.len()
            && next[same] == own[same]
            && psn(next) == psn(own).plus(1)
            && (extensions.is_empty() || next[extensions.clone()] == own[extensions])
    }

    /// The packet in a frame that this one precedes, which needs no parsing.
    #[inline(always)]
    pub fn successor(&self, frame: Frame, unchecked: Option<PayloadCheck>) -> Self {
        Self { frame, shape: self.shape, unchecked }
    }

    /// The only way to the payload, which `write` gets once all of the ICRC has been checked.
    #[inline(always)]
    pub fn place(
        &self,
        dma: Dma,
        write: impl Fn(Dma, &[u8]) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        let (payload, after) =
            self.frame[self.shape.payload_start.into()..].split_at(self.length());
        if let Some(check) = self.unchecked {
            let crc = check.begin();
            write(dma.rehearsing(&crc), payload)?;
            check.passes(&crc, after).then_some(()).ok_or(Denied::BadIcrc)?;
        }
        write(dma, payload)
    }

    /// Of its payload.
    #[inline(always)]
    pub fn length(&self) -> usize {
        (self.shape.payload_end - self.shape.payload_start).into()
    }

    /// Only of a packet that begins a run, whose ICRC has been checked whole.
    pub fn first_payload(&self) -> &[u8] {
        &self.frame[self.shape.payload_start.into()..self.shape.payload_end.into()]
    }

    #[inline(always)]
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    #[inline(always)]
    pub fn into_frame(self) -> Frame {
        self.frame
    }

    pub fn ip_header(&self) -> &[u8] {
        &self.frame[self.shape.ip_start.into()..self.shape.ip_end.into()]
    }

    /// The BTH and its extension headers.
    #[inline(always)]
    pub fn header(&self) -> &[u8] {
        &self.frame[self.shape.bth_start.into()..self.shape.payload_start.into()]
    }

    /// Where the bytes lie that the ICRC covers. It follows them.
    #[inline(always)]
    pub fn covered(&self) -> Range<usize> {
        self.covered_start()..self.shape.icrc_start.into()
    }

    #[inline(always)]
    fn covered_start(&self) -> usize {
        self.shape.network.map_or(0, |_| self.shape.ip_start.into())
    }

    /// The first of those, up to the payload.
    #[inline(always)]
    pub fn covered_headers(&self) -> Range<usize> {
        self.covered_start()..self.shape.payload_start.into()
    }

    /// All those bytes, and the ICRC that came with them.
    #[inline(always)]
    pub fn split_icrc(&mut self) -> (&mut [u8], [u8; ICRC_SIZE]) {
        let Range { start, end } = self.covered();
        let (packet, rest) = self.frame.split_at_mut(end);
        (&mut packet[start..], *rest.first_chunk().expect("it is whole"))
    }

    #[inline]
    pub fn source(&self) -> Ip {
        let header = self.ip_header();
        match self.shape.network {
            Some(Network::Ipv4) => Ip::from_v4(ipv4::SOURCE.get(header)),
            Some(Network::Ipv6 | Network::Grh) => Ip(u128::from_be_bytes(*ipv6::SOURCE.of(header))),
            None => Ip::of_lid(lrh::SLID.get(&self.frame)),
        }
    }

    #[inline(always)]
    pub fn cast(&self) -> Cast {
        self.shape
            .network
            .map_or(LinkLayer::Infiniband, |_| LinkLayer::Ethernet)
            .cast_of(&self.frame)
    }

    /// That of a multicast packet.
    pub fn group(&self) -> Option<Ip> {
        match self.shape.network {
            Some(_) => Some(self.route().ip.destination),
            None => infiniband::destination_gid(&self.frame),
        }
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        match self.shape {
            Shape { network: Some(network), vlan, .. } => {
                Origin::Roce(RoceOrigin { network, vlan, sender: self.source().halves() })
            }
            Shape { network: None, .. } => Origin::Infiniband(InfinibandOrigin {
                source_lid: lrh::SLID.get(&self.frame),
                destination_lid: lrh::DLID.get(&self.frame),
                service_level: lrh::SERVICE_LEVEL.get(&self.frame),
                partition_key: bth::PARTITION_KEY.get(self.header()),
                has_grh: !self.ip_header().is_empty(),
            }),
        }
    }

    #[inline]
    pub fn is_marked(&self) -> bool {
        self.shape.is_marked
    }

    pub fn way_back(&self) -> Path {
        if self.shape.network.is_none() {
            return Path::Infiniband(infiniband::way_back(&self.frame));
        }
        let Route { ip, network, .. } = self.route();
        Path::Roce(RocePath {
            version: network.version(),
            source_mac: ethernet::DESTINATION.get(&self.frame),
            destination_mac: ethernet::SOURCE.get(&self.frame),
            source_ip: ip.destination.halves(),
            destination_ip: ip.source.halves(),
            vlan: self.shape.vlan,
            traffic_class: ecn::not_capable(ip.traffic_class),
            hop_limit: REPLY_HOP_LIMIT,
            flow_label: ip.flow_label,
            source_port: ip.transport.map_or(0, |udp| udp.source_port),
        })
    }

    fn route(&self) -> Route {
        Headers::parse(&self.frame).roce(&self.frame).expect("it has been parsed as RoCE")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{GuestMemory, Keys, User};
    use crate::net::{Crc, FramePool, Recipe};
    use crate::wit::device::Segment;
    use crate::wit::icrc::{self, ByteOrder};

    #[test]
    fn a_payload_that_fails_its_late_check_does_not_reach_memory() {
        let (keys, mut memory, payload) = (Keys::default(), GuestMemory::default(), [7; 1000]);
        let address = memory.set_own(payload.len()).unwrap();
        let segments = [(0, 300), (300, 700)].map(|(offset, length)| Segment {
            key: None,
            address: address + offset,
            length,
        });
        let recipe = icrc::Recipe { seed: 0, masked: vec![], byte_order: ByteOrder::LeastFirst };
        let unchecked = Some(Recipe::new(&recipe).unwrap().finish_later(&Crc::after(0)));
        let shape = Shape {
            ip_start: 0,
            ip_end: 0,
            bth_start: 0,
            payload_start: 0,
            payload_end: 1000,
            icrc_start: 1000,
            network: None,
            vlan: None,
            is_marked: false,
        };
        for (flip, outcome, expected) in [(1, Err(Denied::BadIcrc), [0; _]), (0, Ok(()), payload)] {
            let mut frame = FramePool::default().copy_of(&payload);
            frame.append(&crc32fast::hash(&payload).to_le_bytes());
            frame[500] ^= flip;
            let write =
                |dma: Dma, data: &[u8]| dma.scatter(User::local(None, 0), &segments, 0, data);
            let placed = Packet { frame, shape, unchecked }.place(Dma::new(&keys, &memory), write);
            let mut found = [0; 1000];
            memory.read(address, &mut found).unwrap();
            assert_eq!((placed, found), (outcome, expected));
        }
    }
}
