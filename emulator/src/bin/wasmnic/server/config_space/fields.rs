//! The fields of configuration space that are in use, in the notation of the PCI Express
//! specification: a register's offset, and a range of its bits, counted from the least significant.

use std::ops::RangeInclusive;

#[derive(Clone, Copy)]
pub struct Field {
    first_bit: usize,
    width: usize,
}

const fn field(register: usize, bits: RangeInclusive<usize>) -> Field {
    Field { first_bit: register * 8 + *bits.start(), width: *bits.end() - *bits.start() + 1 }
}

impl Field {
    pub fn is_set(self, space: &[u8]) -> bool {
        self.places().any(|(byte, mask)| space[byte] & mask != 0)
    }

    /// Stores as many of the low bits of `value` as fit.
    pub fn set(self, space: &mut [u8], value: impl Into<u64>) {
        let value = value.into();
        for (index, (byte, mask)) in self.places().enumerate() {
            space[byte] = space[byte] & !mask | if value >> index & 1 == 1 { mask } else { 0 };
        }
    }

    fn places(self) -> impl Iterator<Item = (usize, u8)> {
        (self.first_bit..self.first_bit + self.width).map(|bit| (bit / 8, 1 << (bit % 8)))
    }
}

/// The type 0 header.
pub mod header {
    use super::{Field, field};

    pub const VENDOR_ID: Field = field(0x00, 0..=15);
    pub const DEVICE_ID: Field = field(0x02, 0..=15);
    pub const MEMORY_SPACE_ENABLE: Field = field(0x04, 1..=1);
    pub const BUS_MASTER_ENABLE: Field = field(0x04, 2..=2);
    pub const PARITY_ERROR_RESPONSE: Field = field(0x04, 6..=6);
    pub const SERR_ENABLE: Field = field(0x04, 8..=8);
    pub const INTERRUPT_DISABLE: Field = field(0x04, 10..=10);
    pub const HAS_CAPABILITIES: Field = field(0x06, 4..=4);
    pub const REVISION: Field = field(0x08, 0..=7);
    pub const CLASS_CODE: Field = field(0x09, 0..=23);
    pub const CACHE_LINE_SIZE: Field = field(0x0c, 0..=7);
    pub const SUBSYSTEM_VENDOR_ID: Field = field(0x2c, 0..=15);
    pub const SUBSYSTEM_ID: Field = field(0x2e, 0..=15);
    pub const FIRST_CAPABILITY: Field = field(0x34, 0..=7);
    pub const INTERRUPT_LINE: Field = field(0x3c, 0..=7);
}

/// A memory BAR that takes two registers.
pub mod bar {
    use super::{Field, field};

    const fn register(index: u8) -> usize {
        0x10 + 4 * index as usize
    }

    pub const fn is_64_bit(index: u8) -> Field {
        field(register(index), 2..=2)
    }

    pub const fn is_prefetchable(index: u8) -> Field {
        field(register(index), 3..=3)
    }

    /// A guest learns the size from which bits it can change.
    pub const fn address(index: u8, size: u64) -> Field {
        field(register(index), size.ilog2() as usize..=63)
    }
}

/// What every capability starts with.
pub mod capability {
    use super::{Field, field};

    pub const HEADER_SIZE: usize = 2;
    pub const ALIGNMENT: usize = 4;
    /// Extended capabilities start here.
    pub const END: usize = 0x100;
    pub const VENDOR_SPECIFIC_ID: u8 = 0x09;

    pub const fn id(start: usize) -> Field {
        field(start, 0..=7)
    }

    pub const fn next(start: usize) -> Field {
        field(start + 1, 0..=7)
    }
}

/// The PCI Express capability. Its device type stays 0, an endpoint.
pub mod express {
    use super::{Field, field};

    pub const ID: u8 = 0x10;
    pub const START: usize = 0x40;
    pub const END: usize = START + 0x3c;

    pub const VERSION: Field = field(START + 0x02, 0..=3);
    pub const MAX_PAYLOAD_SUPPORTED: Field = field(START + 0x04, 0..=2);
    pub const HAS_EXTENDED_TAGS: Field = field(START + 0x04, 5..=5);
    pub const HAS_ROLE_BASED_ERRORS: Field = field(START + 0x04, 15..=15);
    pub const HAS_FUNCTION_LEVEL_RESET: Field = field(START + 0x04, 28..=28);
    pub const ERROR_REPORTING: Field = field(START + 0x08, 0..=3);
    pub const RELAXED_ORDERING: Field = field(START + 0x08, 4..=4);
    pub const MAX_PAYLOAD: Field = field(START + 0x08, 5..=7);
    pub const EXTENDED_TAGS: Field = field(START + 0x08, 8..=8);
    pub const MAX_READ_REQUEST: Field = field(START + 0x08, 12..=14);
    pub const INITIATE_FUNCTION_LEVEL_RESET: Field = field(START + 0x08, 15..=15);
    pub const MAX_LINK_SPEED: Field = field(START + 0x0c, 0..=3);
    pub const MAX_LINK_WIDTH: Field = field(START + 0x0c, 4..=9);
    pub const COMMON_CLOCK: Field = field(START + 0x10, 6..=6);
    pub const LINK_SPEED: Field = field(START + 0x12, 0..=3);
    pub const LINK_WIDTH: Field = field(START + 0x12, 4..=9);
    pub const SUPPORTED_LINK_SPEEDS: Field = field(START + 0x2c, 1..=7);
    pub const TARGET_LINK_SPEED: Field = field(START + 0x30, 0..=3);

    pub const SIZE_512_BYTES: u8 = 2;
    pub const SPEED_16_GT: u8 = 4;
    pub const SPEEDS_UP_TO_16_GT: u8 = 0b1111;
}

/// The MSI-X capability.
pub mod msix {
    use super::{Field, field};

    pub const ID: u8 = 0x11;
    pub const START: usize = super::express::END;
    pub const END: usize = START + 0x0c;

    pub const LAST_VECTOR: Field = field(START + 0x02, 0..=10);
    pub const FUNCTION_MASK: Field = field(START + 0x02, 14..=14);
    pub const ENABLE: Field = field(START + 0x02, 15..=15);
    pub const TABLE_BAR: Field = field(START + 0x04, 0..=2);
    pub const TABLE_OFFSET: Field = field(START + 0x04, 3..=31);
    pub const PENDING_BITS_BAR: Field = field(START + 0x08, 0..=2);
    pub const PENDING_BITS_OFFSET: Field = field(START + 0x08, 3..=31);

    /// In bytes.
    pub const OFFSET_UNIT: u64 = 8;
}
