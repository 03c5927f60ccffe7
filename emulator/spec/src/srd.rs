//! wasmnic's own format for scalable reliable datagrams, as byte, bit and width. AWS has published
//! none. `docs/efa.md` says how it is used.

use crate::Layout;
use crate::roce::{reth, trailer};

/// In the range that InfiniBand leaves to manufacturers.
pub mod opcode {
    pub const SEND: u8 = 0xe8;
    pub const SEND_IMMEDIATE: u8 = 0xe9;
    pub const WRITE: u8 = 0xea;
    pub const WRITE_IMMEDIATE: u8 = 0xeb;
    pub const READ_REQUEST: u8 = 0xec;
    pub const READ_RESPONSE: u8 = 0xed;
    pub const ACKNOWLEDGE: u8 = 0xee;
}

/// A PSN is a piece's number times this, plus the packet's position in the piece.
pub const PACKETS_PER_PIECE: u32 = u64::BITS;

/// Each opcode, its name, and the headers that follow its BTH.
pub const OPCODES: [(u8, &str, &[Layout]); 7] = [
    (opcode::SEND, "srd-send", &[srdeth::LAYOUT]),
    (opcode::SEND_IMMEDIATE, "srd-send-immediate", &[srdeth::LAYOUT, trailer::LAYOUT]),
    (opcode::WRITE, "srd-write", &[srdeth::LAYOUT, reth::LAYOUT]),
    (
        opcode::WRITE_IMMEDIATE,
        "srd-write-immediate",
        &[srdeth::LAYOUT, reth::LAYOUT, trailer::LAYOUT],
    ),
    (opcode::READ_REQUEST, "srd-read-request", &[srdeth::LAYOUT, reth::LAYOUT]),
    (opcode::READ_RESPONSE, "srd-read-response", &[srdeth::LAYOUT]),
    (opcode::ACKNOWLEDGE, "srd-acknowledge", &[srdeth::LAYOUT, sack::LAYOUT]),
];

crate::layout! {
    /// Names a piece of a message. A response repeats that of its request.
    pub mod srdeth[28] {
        LOG_MTU: u8 = (0, 0, 8),
        SOURCE_QP: u32 = (1, 0, 24),
        /// Tells the lives of the source queue pair apart.
        SESSION: u32 = (4, 0, 32),
        /// Counts the pieces of the session.
        NUMBER: u32 = (8, 0, 32),
        /// The sender reuses a slot only when the piece that had it is over.
        SLOT: u16 = (12, 0, 16),
        /// How many packets are sent, or asked for, at this try.
        PACKETS: u8 = (15, 0, 8),
        /// The sender's clock, in microseconds.
        TIME: u32 = (16, 0, 32),
        QUEUE_KEY: u32 = (20, 0, 32),
        /// Where the piece starts in its message.
        OFFSET: u32 = (24, 0, 32),
    }

    /// Selective acknowledgement of a piece.
    pub mod sack[12] {
        /// Why the piece is refused, or 0.
        REFUSAL: u8 = (3, 0, 8),
        /// A bit for each packet that has arrived, from the least significant on.
        ARRIVED: u64 = (4, 0, 64),
    }
}
