//! Carries out a peer's atomic requests, and places the results of ours.

use super::hardware::Hardware;
use crate::base::ids::Key;
use crate::hardware::inbound::Run;
use crate::wit::device::Operation;
use crate::wit::keys::Access;
use crate::wit::placement::Fault;
use crate::wit::{AtomicMessage, AtomicOperation, Counter, MaskedAtomic, Message, RemoteMemory};

/// The plain atomics are special cases of the masked ones.
#[derive(Clone, Copy)]
enum Change {
    /// A bit of `field_ends` passes on no carry.
    Add {
        addend: u64,
        field_ends: u64,
    },
    Swap {
        swap: u64,
        compare: u64,
        swap_mask: u64,
        compare_mask: u64,
    },
}

impl Change {
    /// Also returns the size of the word.
    fn of(operation: AtomicOperation, payload: &[u8]) -> Option<(Self, usize)> {
        let change = match operation {
            AtomicOperation::FetchAdd(addend) => Self::Add { addend, field_ends: 0 },
            AtomicOperation::CompareSwap(it) => {
                Self::Swap { swap: it.swap, compare: it.compare, swap_mask: !0, compare_mask: !0 }
            }
            AtomicOperation::Masked(it) => {
                return Some((Self::masked(it, payload)?, it.size.into()));
            }
        };
        Some((change, size_of::<u64>()))
    }

    fn masked(masked: MaskedAtomic, payload: &[u8]) -> Option<Self> {
        if !matches!(masked.size, 4 | 8) || payload.len() != masked.operand_bytes() as usize {
            return None;
        }
        let big_endian = |word: &[u8]| word.iter().fold(0, |sum, &it| sum << 8 | u64::from(it));
        let mut operands = payload.chunks(masked.size.into()).map(big_endian);
        let mut next = || operands.next();
        Some(match masked.is_addition {
            true => Self::Add { addend: next()?, field_ends: next()? },
            false => Self::Swap {
                swap: next()?,
                compare: next()?,
                swap_mask: next()?,
                compare_mask: next()?,
            },
        })
    }

    fn apply(self, found: u64) -> u64 {
        match self {
            Self::Add { addend, field_ends } => {
                let below_ends = (found & !field_ends).wrapping_add(addend & !field_ends);
                below_ends ^ ((found ^ addend) & field_ends)
            }
            Self::Swap { compare, compare_mask, .. } if (found ^ compare) & compare_mask != 0 => {
                found
            }
            Self::Swap { swap, swap_mask, .. } => (found & !swap_mask) | (swap & swap_mask),
        }
    }
}

impl Hardware {
    pub fn place_atomic(
        &mut self,
        run: Run,
        at: RemoteMemory,
        operation: AtomicOperation,
    ) -> Result<u64, Fault> {
        let user = self.remote_user(run, Access::REMOTE_ATOMIC, Some(Counter::AtomicRequests))?;
        let (change, size) = Change::of(operation, self.runs.first(run).first_payload())
            .filter(|&(_, size)| at.address.is_multiple_of(size as u64))
            .ok_or(Fault::InvalidRequest)?;
        let found =
            self.dma().update_word(user, Key(at.key), at.address, size, |it| change.apply(it));
        found.map_err(|cause| self.refusal(run)(cause.within(size as u64)))
    }

    pub fn place_atomic_response(
        &mut self,
        run: Run,
        request: u32,
        value: u64,
    ) -> Result<(), Fault> {
        let (user, request) = self.response_target(run, request)?;
        let (long, short) = (value.to_le_bytes(), (value as u32).to_be_bytes());
        let (offset, result) = match request.operation {
            Operation::Message(Message::Atomic(AtomicMessage {
                operation: AtomicOperation::Masked(it),
                ..
            })) => (it.operand_bytes(), if it.size == 4 { &short[..] } else { &long }),
            _ => (0, &long[..]),
        };
        let placed = self.dma().scatter(user, &request.segments, offset as usize, result);
        placed.map_err(|cause| self.response_fault(run, cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(is_addition: bool, operands: &[u32], found: u64) -> Option<u64> {
        let payload: Vec<u8> = operands.iter().flat_map(|it| it.to_be_bytes()).collect();
        Change::masked(MaskedAtomic { is_addition, size: 4 }, &payload).map(|it| it.apply(found))
    }

    #[test]
    fn a_carry_stops_at_the_end_of_its_field() {
        assert_eq!(apply(true, &[0x0101, 0], 0x10ff), Some(0x1200));
        assert_eq!(apply(true, &[0x0101, 0x80], 0x10ff), Some(0x1100));
        assert_eq!(apply(true, &[0b0110, !0], 0b1100), Some(0b1010));
    }

    #[test]
    fn masks_choose_the_bits_to_compare_and_to_swap() {
        assert_eq!(apply(false, &[0xabcd, 0xff04, 0x0ff0, 0x000f], 0x1234), Some(0x1bc4));
        assert_eq!(apply(false, &[0xabcd, 0xff04, 0x0ff0, 0x00ff], 0x1234), Some(0x1234));
    }

    #[test]
    fn operands_must_fill_the_payload() {
        assert_eq!([apply(true, &[1], 0), apply(true, &[1, 2, 3], 0)], [None, None]);
    }
}
