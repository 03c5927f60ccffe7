//! InfiniBand's link layer, as byte, bit and width. A GRH has the layout of an IPv6 header.

/// Directed management packets have it as both addresses.
pub const PERMISSIVE_LID: u16 = 0xffff;
pub const FIRST_MULTICAST_LID: u16 = 0xc000;
/// The virtual lane of subnet management, which needs no active link.
pub const MANAGEMENT_LANE: u8 = 15;
/// The queue pair that subnet management packets are sent to and from.
pub const SUBNET_QP: u32 = 0;
/// That of queue pair 1.
pub const MANAGEMENT_QUEUE_KEY: u32 = 0x8001_0000;
pub const DEFAULT_PARTITION: u16 = 0xffff;
pub const VCRC_SIZE: usize = 2;

pub const BTH_FOLLOWS: u8 = 2;
pub const GRH_FOLLOWS: u8 = 3;

crate::layout! {
    /// Local route header.
    pub mod lrh[8] {
        LANE: u8 = (0, 0, 4),
        VERSION: u8 = (0, 4, 4),
        SERVICE_LEVEL: u8 = (1, 0, 4),
        NEXT_HEADER: u8 = (1, 6, 2),
        DLID: u16 = (2, 0, 16),
        /// From here through the ICRC.
        WORDS: u16 = (4, 5, 11),
        SLID: u16 = (6, 0, 16),
    }
}

#[inline]
pub fn is_multicast(lid: u16) -> bool {
    (FIRST_MULTICAST_LID..PERMISSIVE_LID).contains(&lid)
}

/// Two limited members of a partition cannot talk to each other.
#[inline]
pub fn partitions_match(one: u16, other: u16) -> bool {
    const FULL_MEMBER: u16 = 0x8000;
    (one ^ other) & !FULL_MEMBER == 0 && (one | other) & FULL_MEMBER != 0
}

/// The checksum that each link adds, of a packet from its LRH through its ICRC.
pub fn vcrc(packet: &[u8]) -> [u8; VCRC_SIZE] {
    const BY_BYTE: [u16; 256] = {
        const REFLECTED_POLYNOMIAL: u16 = 0xd008;
        let (mut table, mut step) = ([0; 256], 0);
        while step < 256 * 8 {
            let crc = if step % 8 == 0 { (step / 8) as u16 } else { table[step / 8] };
            table[step / 8] = (crc >> 1) ^ ((crc & 1) * REFLECTED_POLYNOMIAL);
            step += 1;
        }
        table
    };
    let add = |crc: u16, &byte: &u8| (crc >> 8) ^ BY_BYTE[usize::from(crc as u8 ^ byte)];
    (!packet.iter().fold(u16::MAX, add)).to_le_bytes()
}
