//! The headers of tag matching, which begin a send's payload.

pub const RENDEZVOUS: u8 = 1;
pub const FINISHED: u8 = 2;
pub const EAGER: u8 = 3;

/// The longest request for a rendezvous that a NIC carries out.
pub const RENDEZVOUS_BYTES: usize = 64;

crate::layout! {
    pub mod tmh[16] {
        OPCODE: u8 = (0, 8),
        TAG: u64 = (64, 64),
    }

    /// It follows the other, in a request for a rendezvous.
    pub mod rvh[16] {
        ADDRESS: u64 = (0, 64),
        KEY: u32 = (64, 32),
        LENGTH: u32 = (96, 32),
    }
}
