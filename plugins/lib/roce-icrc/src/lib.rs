//! The invariant CRC of RoCE: Ethernet's CRC-32 over the packet from its IP header on, with the
//! fields that routers may change counted as ones.

use wasmnic_plugin::icrc::{ByteOrder, Description, Header, Icrc, MaskedField, Recipe};
use wasmnic_plugin::types::Boot;
use wasmnic_spec::inet::{ipv4, ipv6, protocol, udp};
use wasmnic_spec::roce::bth;
use wasmnic_spec::{Field, Value};

/// Stands in for InfiniBand's local route header, which RoCE does not send.
const ABSENT_ROUTE_HEADER: [u8; 8] = [0xff; 8];

const MASKED: [MaskedField; 10] = [
    masked(Header::Ipv4, ipv4::TRAFFIC_CLASS),
    masked(Header::Ipv4, ipv4::TIME_TO_LIVE),
    masked(Header::Ipv4, ipv4::CHECKSUM),
    masked(Header::Ipv6, ipv6::TRAFFIC_CLASS),
    masked(Header::Ipv6, ipv6::FLOW_LABEL),
    masked(Header::Ipv6, ipv6::HOP_LIMIT),
    masked(Header::Udp, udp::CHECKSUM),
    masked(Header::Bth, bth::FECN),
    masked(Header::Bth, bth::BECN),
    masked(Header::Bth, bth::VARIANT_RESERVED),
];

const fn masked<T: Value, const OFFSET: usize, const WIDTH: usize>(
    header: Header,
    _: Field<T, OFFSET, WIDTH>,
) -> MaskedField {
    MaskedField { header, bit: OFFSET as u16, width: WIDTH as u8 }
}

pub struct RoceIcrc<const VERIFY: bool>;

impl<const VERIFY: bool> Icrc for RoceIcrc<VERIFY> {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        boot.refuse_parameters()?;
        let recipe = Recipe {
            seed: crc32fast::hash(&ABSENT_ROUTE_HEADER),
            masked: MASKED.to_vec(),
            byte_order: ByteOrder::LeastFirst,
        };
        Ok((Self, Description { recipe: Some(recipe), verify: VERIFY }))
    }

    fn checksum(&mut self, packet: &mut [u8]) -> u32 {
        let (ip, udp_start) = match ipv4::VERSION.get(packet) {
            4 => (Header::Ipv4, ipv4::SIZE),
            _ => (Header::Ipv6, ipv6::SIZE),
        };
        let has_udp = ip == Header::Ipv4 || ipv6::NEXT_HEADER.get(packet) != protocol::BTH;
        for field in MASKED {
            let start = match field.header {
                Header::Udp if has_udp => udp_start,
                Header::Bth => udp_start + if has_udp { udp::SIZE } else { 0 },
                header if header == ip => 0,
                _ => continue,
            };
            for bit in (usize::from(field.bit)..).take(field.width.into()) {
                packet[start + bit / 8] |= 0x80 >> (bit % 8);
            }
        }
        let mut crc = crc32fast::Hasher::new();
        crc.update(&ABSENT_ROUTE_HEADER);
        crc.update(packet);
        u32::from_be_bytes(crc.finalize().to_le_bytes())
    }
}
