//! Runs the checksum that an ICRC plugin has declared, with a SIMD CRC.

use anyhow::{Result, ensure};
use wasmnic_spec::inet::{ipv4, ipv6, protocol, udp};
use wasmnic_spec::infiniband::{GRH_FOLLOWS, lrh};
use wasmnic_spec::roce::bth;

use super::crc::Crc;
use crate::wit::icrc::{self, ByteOrder, Header};

const IPV4_HEADERS: usize = ipv4::SIZE + udp::SIZE + bth::SIZE;
const IPV6_HEADERS: usize = ipv6::SIZE + udp::SIZE + bth::SIZE;
const GRH_HEADERS: usize = ipv6::SIZE + bth::SIZE;
const LOCAL_HEADERS: usize = lrh::SIZE + bth::SIZE;
const GLOBAL_HEADERS: usize = lrh::SIZE + GRH_HEADERS;
const PSN_WORD: usize = bth::SIZE - bth::ACK_REQUEST.byte_offset();

#[derive(Clone)]
pub struct Recipe {
    seed: u32,
    masks: Masks,
    byte_order: ByteOrder,
}

#[derive(Clone)]
enum Masks {
    Roce { ipv4: [u8; IPV4_HEADERS], ipv6: [u8; IPV6_HEADERS], grh: [u8; GRH_HEADERS] },
    Infiniband { local: [u8; LOCAL_HEADERS], global: [u8; GLOBAL_HEADERS] },
}

/// Evaluates an expression with the mask that fits a packet, whose length is then a constant.
macro_rules! with_mask {
    ($masks:expr, $packet:expr, |$mask:ident| $use:expr) => {
        match $masks {
            Masks::Roce { ipv4: $mask, .. } if ipv4::VERSION.get($packet) == 4 => $use,
            Masks::Roce { grh: $mask, .. } if ipv6::NEXT_HEADER.get($packet) == protocol::BTH => {
                $use
            }
            Masks::Roce { ipv6: $mask, .. } => $use,
            Masks::Infiniband { global: $mask, .. }
                if lrh::NEXT_HEADER.get($packet) == GRH_FOLLOWS =>
            {
                $use
            }
            Masks::Infiniband { local: $mask, .. } => $use,
        }
    };
}

/// What the checksums of a run of packets have in common.
#[derive(Clone, Copy)]
pub struct Stem {
    crc: u32,
    length: usize,
}

/// What is left of an ICRC's check once the headers are summed.
#[derive(Clone, Copy)]
pub struct PayloadCheck {
    crc_of_headers: u32,
    byte_order: ByteOrder,
}

impl PayloadCheck {
    #[inline(always)]
    pub fn begin(self) -> Crc {
        Crc::after(self.crc_of_headers)
    }

    #[inline(always)]
    pub fn passes(self, crc: &Crc, after_payload: &[u8]) -> bool {
        after_payload.starts_with(&in_order(crc, self.byte_order))
    }
}

impl Stem {
    /// As [`Recipe::begin`], for a packet of the run.
    #[inline(always)]
    pub fn begin(self, packet: &[u8]) -> Crc {
        let crc = Crc::after(self.crc);
        crc.update(&packet[self.length..]);
        crc
    }
}

impl Recipe {
    pub fn new(declared: &icrc::Recipe) -> Result<Self> {
        let masks = Masks::Roce {
            ipv4: mask(&declared.masked, Header::Ipv4, udp::SIZE)?,
            ipv6: mask(&declared.masked, Header::Ipv6, udp::SIZE)?,
            grh: mask(&declared.masked, Header::Ipv6, 0)?,
        };
        Ok(Self { seed: declared.seed, masks, byte_order: declared.byte_order })
    }

    /// A switch may change an LRH's lane, and the router that a GRH allows all of it.
    pub fn on_infiniband(self) -> Self {
        let Masks::Roce { grh, .. } = self.masks else { return self };
        let (mut local, mut global) = ([0; LOCAL_HEADERS], [u8::MAX; GLOBAL_HEADERS]);
        lrh::LANE.set(&mut local, u8::MAX);
        local[lrh::SIZE..].copy_from_slice(&grh[ipv6::SIZE..]);
        global[lrh::SIZE..].copy_from_slice(&grh);
        Self { seed: 0, masks: Masks::Infiniband { local, global }, ..self }
    }

    /// Takes a packet from its IP header or LRH through its padding, and leaves it as it was.
    #[inline(always)]
    pub fn checksum(&self, packet: &mut [u8]) -> [u8; 4] {
        self.finish(&self.begin(packet))
    }

    /// The same for the start of a packet, at least through its BTH.
    #[inline(always)]
    pub fn begin(&self, packet: &mut [u8]) -> Crc {
        with_mask!(&self.masks, packet, |mask| self.masked_crc(packet, mask))
    }

    /// The CRC of a packet's headers up to the BTH's last word, which holds all that differs between
    /// the middle packets of a message. Nothing if the recipe masks a part of that word.
    #[inline]
    pub fn stem(&self, packet: &[u8]) -> Option<Stem> {
        let mask = with_mask!(&self.masks, packet, |mask| &mask[..]);
        let (mask, last_word) = mask.split_last_chunk::<PSN_WORD>()?;
        let mut headers = [0; IPV6_HEADERS];
        headers
            .iter_mut()
            .zip(packet.iter().zip(mask))
            .for_each(|(to, (byte, mask))| *to = byte | mask);
        let crc = Crc::after(self.seed);
        crc.update(&headers[..mask.len()]);
        (*last_word == [0; _]).then(|| Stem { crc: crc.value(), length: mask.len() })
    }

    #[inline(always)]
    pub fn finish(&self, crc: &Crc) -> [u8; 4] {
        in_order(crc, self.byte_order)
    }

    #[inline(always)]
    pub fn finish_later(&self, crc_of_headers: &Crc) -> PayloadCheck {
        PayloadCheck { crc_of_headers: crc_of_headers.value(), byte_order: self.byte_order }
    }

    /// Masks in place, because one long CRC is much quicker than a short and a long one.
    #[inline(always)]
    fn masked_crc<const N: usize>(&self, packet: &mut [u8], mask: &[u8; N]) -> Crc {
        let headers: [u8; N] = *packet.first_chunk().expect("a RoCE packet has a BTH");
        packet[..N].iter_mut().zip(mask).for_each(|(byte, mask)| *byte |= mask);
        let crc = Crc::after(self.seed);
        crc.update(packet);
        packet[..N].copy_from_slice(&headers);
        crc
    }

    /// Checks the recipe against the plugin's own function. A bit that only one of them masks
    /// shows when it is zero, so the samples include each filling and its complement.
    pub fn compare(&self, mut function: impl FnMut(&[u8]) -> Result<u32>) -> Result<()> {
        for (version, length) in [(4, IPV4_HEADERS), (4, 1100), (6, IPV6_HEADERS), (6, 1100)] {
            for flip in [0, 0xff] {
                let mut packet: Vec<u8> = (0..length).map(|at| (at * 37) as u8 ^ flip).collect();
                ipv4::VERSION.set(&mut packet, version);
                ensure!(
                    function(&packet)?.to_be_bytes() == self.checksum(&mut packet),
                    "its recipe and its `checksum` function disagree on an IPv{version} packet"
                );
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn in_order(crc: &Crc, order: ByteOrder) -> [u8; 4] {
    match order {
        ByteOrder::LeastFirst => crc.value().to_le_bytes(),
        ByteOrder::MostFirst => crc.value().to_be_bytes(),
    }
}

fn mask<const N: usize>(
    fields: &[icrc::MaskedField],
    ip: Header,
    udp_size: usize,
) -> Result<[u8; N]> {
    let bth_start = N - bth::SIZE;
    let udp_start = bth_start - udp_size;
    let mut mask = [0; N];
    for field in fields {
        let header = match field.header {
            Header::Bth => &mut mask[bth_start..],
            Header::Udp if udp_size > 0 => &mut mask[udp_start..bth_start],
            header if header == ip => &mut mask[..udp_start],
            _ => continue,
        };
        let bits = usize::from(field.bit)..usize::from(field.bit) + usize::from(field.width);
        ensure!(bits.end <= header.len() * 8, "it masks bits past the end of {:?}", field.header);
        bits.for_each(|bit| header[bit / 8] |= 0x80 >> (bit % 8));
    }
    Ok(mask)
}
