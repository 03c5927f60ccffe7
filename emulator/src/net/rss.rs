//! The hash that spreads flows over receive queues.

use smallvec::SmallVec;

use super::{Ip, IpHeader};
use crate::plugin::wit::steering::{Hash, HashFunction, Hashed};

/// The hash, and the fields that the packet had for it.
pub fn hash(settings: &Hash, ip: &IpHeader) -> (u32, Hashed) {
    let mut addresses = (ip.source.0, ip.destination.0);
    let mut ports = ip.transport.map(|header| (header.source_port, header.destination_port));
    if settings.symmetric {
        // What Linux calls RXH_XFRM_SYM_OR_XOR.
        addresses = (addresses.0 | addresses.1, addresses.0 ^ addresses.1);
        ports = ports.map(|(source, destination)| (source | destination, source ^ destination));
    }

    let mut input = SmallVec::<[u8; 36]>::new();
    let mut used = Hashed::empty();
    let mut add = |field: Hashed, bytes: &[u8]| {
        if settings.fields.contains(field) {
            input.extend_from_slice(bytes);
            used |= field;
        }
    };
    let skipped = if ip.is_v6 { 0 } else { size_of::<Ip>() - size_of::<u32>() };
    add(Hashed::SOURCE_IP, &addresses.0.to_be_bytes()[skipped..]);
    add(Hashed::DESTINATION_IP, &addresses.1.to_be_bytes()[skipped..]);
    if let Some((source, destination)) = ports {
        add(Hashed::SOURCE_PORT, &source.to_be_bytes());
        add(Hashed::DESTINATION_PORT, &destination.to_be_bytes());
    }

    let value = match &settings.function {
        HashFunction::Toeplitz(key) => toeplitz(key, &input),
        HashFunction::Xor => input.iter().fold(0, |all, byte| all ^ byte).into(),
    };
    (value, used)
}

fn toeplitz(key: &[u8], input: &[u8]) -> u32 {
    let mut hash = 0;
    for (byte, key) in input.iter().zip(key.windows(5)) {
        let window = u64::from_be_bytes([0, 0, 0, key[0], key[1], key[2], key[3], key[4]]);
        for bit in (0..8).filter(|bit| byte & (0x80 >> bit) != 0) {
            hash ^= (window >> (8 - bit)) as u32;
        }
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::Headers;

    fn hashed(symmetric: bool, from: ([u8; 4], u16), to: ([u8; 4], u16)) -> u32 {
        let mut packet = Vec::new();
        let ethernet = etherparse::PacketBuilder::ethernet2([2; 6], [4; 6]);
        ethernet.ipv4(from.0, to.0, 64).udp(from.1, to.1).write(&mut packet, &[]).unwrap();
        let function = HashFunction::Toeplitz((1..=40).collect());
        let settings = Hash { function, fields: Hashed::all(), symmetric };
        hash(&settings, &Headers::parse(&packet).ip.unwrap()).0
    }

    #[test]
    fn each_input_bit_selects_the_key_from_that_bit_on() {
        assert_eq!(hashed(false, ([0x80, 0, 0, 0], 0), ([0; 4], 0)), 0x0102_0304);
        assert_eq!(hashed(false, ([0; 4], 0), ([0x08, 0, 0, 0], 0)), 0x5060_7080);
        assert_eq!(hashed(false, ([0; 4], 0x8000), ([0; 4], 0x0080)), 0x090a_0b0c ^ 0x0c0d_0e0f);
    }

    #[test]
    fn only_a_symmetric_hash_ignores_the_direction() {
        let (a, b) = (([10, 0, 0, 1], 1234), ([10, 0, 7, 2], 80));
        assert_eq!(hashed(true, a, b), hashed(true, b, a));
        assert_ne!(hashed(false, a, b), hashed(false, b, a));
    }
}
