//! The numbers of RoCE's objects, which the driver chooses, and those that the emulator gets.

use super::limits::*;

firmware::numbers! {
    Qpn: "QP", 1, (1 << LOG_QPS) - 1;
    Cqn: "CQ", 0, 1 << LOG_CQS;
    Srqn: "SRQ", 0, 1 << LOG_SRQS;
    /// A key without its low byte.
    KeyIndex: "key index", 0, 1 << LOG_KEYS;
    /// The completion EQs, and then the asynchronous one.
    Eqn: "EQ", 0, CEQS as u32 + 1;
}

impl Qpn {
    pub const MANAGEMENT: Self = Self(1);
}

impl Eqn {
    pub const ASYNCHRONOUS: Self = Self(CEQS as u32);
}

impl KeyIndex {
    pub fn of(key: u32) -> Self {
        Self(key >> u8::BITS)
    }
}

/// What one of the emulator's receive queues is. Peers name an SRQ by its number, so it keeps that.
#[derive(Clone, Copy)]
pub enum Receiver {
    Shared(Srqn),
    Own(Qpn),
    Ring(usize),
}

const OWN_QUEUES: u32 = 0x10_0000;
/// The emulator knows Ethernet's rings as queue pairs and receive queues from this number on.
const RINGS: u32 = 0x20_0000;

pub fn ring_number(pair: usize) -> u32 {
    RINGS + pair as u32
}

/// The pair of Ethernet rings that has this number, if any has.
#[inline]
pub fn ring_pair(number: u32) -> Option<usize> {
    number.checked_sub(RINGS).map(|pair| pair as usize)
}

impl From<u32> for Receiver {
    #[inline]
    fn from(number: u32) -> Self {
        match number {
            ..OWN_QUEUES => Self::Shared(Srqn(number)),
            OWN_QUEUES..RINGS => Self::Own(Qpn(number - OWN_QUEUES)),
            _ => Self::Ring((number - RINGS) as usize),
        }
    }
}

impl Qpn {
    pub fn own_queue(self) -> u32 {
        OWN_QUEUES + self.0
    }
}
