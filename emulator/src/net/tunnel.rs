//! The packet inside a VXLAN, Geneve, GRE or IP tunnel.

use wasmnic_spec::inet::{ethernet, ethertype, geneve, gre, protocol, udp, vxlan};

use super::checksum;
use super::headers::{Headers, IpHeader};

const GENEVE_PORT: u16 = 6081;
const WORD: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum TunnelKind {
    Vxlan,
    Geneve,
    Gre,
    Ip,
}

#[derive(Clone, Copy)]
pub struct Tunnel {
    pub kind: TunnelKind,
    /// Of its own header.
    pub start: usize,
    /// Of the inner Ethernet header, if there is one.
    pub link_start: Option<usize>,
    pub inner: Headers,
}

impl Tunnel {
    /// `is_vxlan` gets a UDP destination port.
    pub fn find(frame: &[u8], outer: &IpHeader, is_vxlan: impl Fn(u16) -> bool) -> Option<Self> {
        let udp = outer.transport.filter(|it| !it.is_tcp);
        let start = udp.map_or(outer.payload_start, |udp| udp.payload_start);
        let header = |size| frame.get(start..start + size);
        let (kind, size, payload) = match (outer.protocol, udp.map(|it| it.destination_port)) {
            _ if outer.fragment => return None,
            (protocol::IPV4, _) => (TunnelKind::Ip, 0, ethertype::IPV4),
            (protocol::IPV6, _) => (TunnelKind::Ip, 0, ethertype::IPV6),
            (protocol::GRE, _) => {
                let is_plain = |it: &&[u8]| gre::VERSION.get(it) <= 1 && !gre::HAS_ROUTING.get(it);
                let it = header(gre::SIZE).filter(is_plain)?;
                let flags =
                    [gre::HAS_CHECKSUM.get(it), gre::HAS_KEY.get(it), gre::HAS_SEQUENCE.get(it)];
                let words: usize = flags.into_iter().map(usize::from).sum();
                (TunnelKind::Gre, gre::SIZE + words * WORD, gre::ETHERTYPE.get(it))
            }
            (_, Some(GENEVE_PORT)) => {
                let it = header(geneve::SIZE).filter(|it| geneve::VERSION.get(it) == 0)?;
                let options = usize::from(geneve::OPTION_WORDS.get(it)) * WORD;
                (TunnelKind::Geneve, geneve::SIZE + options, geneve::ETHERTYPE.get(it))
            }
            (_, Some(port)) if is_vxlan(port) => {
                (TunnelKind::Vxlan, vxlan::SIZE, ethertype::ETHERNET)
            }
            _ => return None,
        };
        let (inside, has_link) = (start + size, payload == ethertype::ETHERNET);
        header(size + if has_link { ethernet::SIZE } else { 0 })?;
        let inner = match has_link {
            true => Headers::parse_from(frame, inside),
            false => Headers::without_link(frame, payload, inside),
        };
        Some(Self { kind, start, link_start: has_link.then_some(inside), inner })
    }

    /// VXLAN's and Geneve's network, or GRE's key.
    pub fn id(&self, frame: &[u8]) -> Option<u32> {
        let header = &frame[self.start..];
        match self.kind {
            TunnelKind::Vxlan => Some(vxlan::NETWORK.get(header)),
            TunnelKind::Geneve => Some(geneve::NETWORK.get(header)),
            TunnelKind::Gre if gre::HAS_KEY.get(header) => {
                let key = gre::SIZE + usize::from(gre::HAS_CHECKSUM.get(header)) * WORD;
                header[key..].first_chunk().copied().map(u32::from_be_bytes)
            }
            TunnelKind::Gre | TunnelKind::Ip => None,
        }
    }

    /// Whether its own checksum is right, or absent.
    pub fn is_good(&self, frame: &[u8], outer: &IpHeader) -> bool {
        match (self.kind, outer.transport) {
            (TunnelKind::Gre, _) if gre::HAS_CHECKSUM.get(&frame[self.start..]) => {
                frame.get(self.start..outer.claimed_end).is_some_and(checksum::is_good)
            }
            (_, Some(datagram)) if udp::CHECKSUM.get(&frame[outer.payload_start..]) != 0 => {
                checksum::transport_is_good(frame, outer, &datagram)
            }
            _ => true,
        }
    }
}
