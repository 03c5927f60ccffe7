//! InfiniBand transport headers as RoCEv2 carries them, as byte, bit and width.

pub const UDP_PORT: u16 = 4791;
pub const ICRC_SIZE: usize = 4;
/// The queue pair that management datagrams are sent to and from.
pub const MANAGEMENT_QP: u32 = 1;
pub const MULTICAST_QP: u32 = 0xff_ffff;
pub const DATAGRAM_OPCODE: u8 = 0x64;
pub const CNP_OPCODE: u8 = 0x81;
/// In the range that the specification leaves to manufacturers.
pub const GAP_OPCODE: u8 = 0xe0;
/// Room for the IP header at the start of a datagram's receive buffer.
pub const GRH_SIZE: usize = 40;

crate::layout! {
    /// Base transport header.
    pub mod bth[12] {
        OPCODE: u8 = (0, 0, 8),
        SOLICITED: bool = (1, 0, 1),
        MIGRATED: bool = (1, 1, 1),
        PAD_COUNT: u8 = (1, 2, 2),
        VERSION: u8 = (1, 4, 4),
        PARTITION_KEY: u16 = (2, 0, 16),
        FECN: bool = (4, 0, 1),
        BECN: bool = (4, 1, 1),
        VARIANT_RESERVED: u8 = (4, 2, 6),
        DESTINATION_QP: u32 = (5, 0, 24),
        ACK_REQUEST: bool = (8, 0, 1),
        PSN: u32 = (9, 0, 24),
    }

    pub mod opcode[1] {
        CLASS: u8 = (0, 0, 3),
        OPERATION: u8 = (0, 3, 5),
    }

    /// Datagram extended transport header.
    pub mod deth[8] {
        QUEUE_KEY: u32 = (0, 0, 32),
        SOURCE_QP: u32 = (5, 0, 24),
    }

    /// XRC extended transport header.
    pub mod xrceth[4] {
        SHARED_QUEUE: u32 = (1, 0, 24),
    }

    /// wasmnic's own header of dynamically connected requests.
    pub mod dceth[24] {
        INITIATOR: u32 = (1, 0, 24),
        /// The first PSN of the session.
        BASE_PSN: u32 = (5, 0, 24),
        /// Grows each time that the initiator starts with no request outstanding.
        SESSION: u64 = (8, 0, 64),
        ACCESS_KEY: u64 = (16, 0, 64),
    }

    /// wasmnic's own header for selective repeat: request packets are missing from the BTH's PSN on.
    pub mod gap[4] {
        PACKETS: u32 = (1, 0, 24),
    }

    /// RDMA extended transport header.
    pub mod reth[16] {
        ADDRESS: u64 = (0, 0, 64),
        KEY: u32 = (8, 0, 32),
        LENGTH: u32 = (12, 0, 32),
    }

    pub mod atomic_eth[28] {
        ADDRESS: u64 = (0, 0, 64),
        KEY: u32 = (8, 0, 32),
        SWAP_OR_ADD: u64 = (12, 0, 64),
        COMPARE: u64 = (20, 0, 64),
    }

    /// Acknowledge extended transport header.
    pub mod aeth[4] {
        KIND: u8 = (0, 1, 2),
        /// A credit count, an RNR timer or a NAK code, by `KIND`.
        DETAIL: u8 = (0, 3, 5),
        MSN: u32 = (1, 0, 24),
    }

    pub mod atomic_ack_eth[8] {
        ORIGINAL: u64 = (0, 0, 64),
    }

    /// Immediate data, or the key to invalidate.
    pub mod trailer[4] {
        VALUE: u32 = (0, 0, 32),
    }

    /// The reserved bytes of a congestion notification packet. Hardware sends zeros; between
    /// wasmnic NICs they carry the congestion plugin's feedback.
    pub mod cnp[16] {
        FEEDBACK: u64 = (0, 0, 64),
    }
}

/// A packet sequence number, which wraps at 24 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Psn(u32);

impl Psn {
    const BITS: u32 = 24;
    const UNUSED_BITS: u32 = u32::BITS - Self::BITS;

    pub const fn new(value: u32) -> Self {
        Self(value % (1 << Self::BITS))
    }

    pub const fn value(self) -> u32 {
        self.0
    }

    #[must_use]
    pub const fn plus(self, packets: u32) -> Self {
        Self::new(self.0.wrapping_add(packets))
    }

    #[must_use]
    pub const fn before(self) -> Self {
        Self::new(self.0.wrapping_sub(1))
    }

    /// How far this lies after `other`. Half of all PSNs count as before it, and are negative.
    pub const fn since(self, other: Self) -> i32 {
        (self.0.wrapping_sub(other.0) << Self::UNUSED_BITS).cast_signed() >> Self::UNUSED_BITS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn psns_compare_across_the_wrap() {
        let last = Psn::new(0xff_ffff);
        assert_eq!(last.plus(3), Psn::new(2));
        assert_eq!(Psn::new(2).since(last), 3);
        assert_eq!(last.since(Psn::new(2)), -3);
        assert_eq!(Psn::new(0x7f_ffff).since(Psn::new(0)), 0x7f_ffff);
        assert_eq!(Psn::new(0x80_0000).since(Psn::new(0)), -0x80_0000);
    }
}
