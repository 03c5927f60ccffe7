//! The MSI-X vectors: one for resets, one for each pair of rings, and then RoCE's.

use super::limits;

pub const RESETS: u16 = 0;
pub const ETHERNET: u16 = 1 + limits::RING_PAIRS;
/// Its first is for abnormal events, of which there are none.
pub const ROCE: u16 = 2 + limits::CEQS;
pub const ASYNCHRONOUS: u16 = ETHERNET + 1;
pub const FIRST_COMPLETION: u16 = ASYNCHRONOUS + 1;
pub const COUNT: u16 = ETHERNET + ROCE;

/// Those to raise when the current call ends.
#[derive(Default)]
pub struct Due(u16);

const _: () = assert!(COUNT as u32 <= u16::BITS);

impl Due {
    pub fn add(&mut self, vector: u16) {
        self.0 |= 1 << vector;
    }

    #[inline]
    pub fn take(&mut self) -> Option<u16> {
        let vector = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 ^= 1 << vector;
        Some(vector as u16)
    }
}
