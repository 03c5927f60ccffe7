//! The feature bits that the device offers.

pub const CSUM: u64 = 1 << 0;
pub const GUEST_CSUM: u64 = 1 << 1;
pub const CTRL_GUEST_OFFLOADS: u64 = 1 << 2;
pub const MTU: u64 = 1 << 3;
pub const MAC: u64 = 1 << 5;
pub const HOST_TSO4: u64 = 1 << 11;
pub const HOST_TSO6: u64 = 1 << 12;
pub const HOST_ECN: u64 = 1 << 13;
pub const MRG_RXBUF: u64 = 1 << 15;
pub const STATUS: u64 = 1 << 16;
pub const CTRL_VQ: u64 = 1 << 17;
pub const CTRL_RX: u64 = 1 << 18;
pub const CTRL_VLAN: u64 = 1 << 19;
pub const MQ: u64 = 1 << 22;
pub const CTRL_MAC_ADDR: u64 = 1 << 23;
pub const INDIRECT_DESC: u64 = 1 << 28;
pub const VERSION_1: u64 = 1 << 32;
pub const ACCESS_PLATFORM: u64 = 1 << 33;
pub const HOST_USO: u64 = 1 << 56;
pub const SPEED_DUPLEX: u64 = 1 << 63;

const SEGMENTATION: u64 = HOST_TSO4 | HOST_TSO6 | HOST_USO;
const OFFLOADS: u64 = CSUM | GUEST_CSUM | SEGMENTATION | HOST_ECN;
const COMMANDS: u64 = CTRL_RX | CTRL_VLAN | CTRL_MAC_ADDR | CTRL_GUEST_OFFLOADS | MQ;
const RINGS: u64 = MRG_RXBUF | INDIRECT_DESC | VERSION_1 | ACCESS_PLATFORM;
pub const OFFERED: u64 = OFFLOADS | CTRL_VQ | COMMANDS | RINGS | MTU | MAC | STATUS | SPEED_DUPLEX;

/// Any of the first needs one of the second.
const REQUIREMENTS: [(u64, u64); 3] =
    [(SEGMENTATION, CSUM), (HOST_ECN, HOST_TSO4 | HOST_TSO6), (COMMANDS, CTRL_VQ)];

pub fn are_acceptable(features: u64) -> bool {
    let is_met = |&(wanted, needed): &(u64, u64)| features & wanted == 0 || features & needed != 0;
    features & !OFFERED == 0 && features & VERSION_1 != 0 && REQUIREMENTS.iter().all(is_met)
}
