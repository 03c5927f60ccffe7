//! The capability through which a driver that cannot map the BAR reaches it all the same.

use std::ops::Range;

const BAR: usize = 4;
const OFFSET: usize = 8;
const LENGTH: usize = 12;
const DATA: usize = 16;
const SIZE: usize = 20;

/// The capability's bytes. Its first register belongs to the emulator.
#[derive(Default)]
pub struct Window([u8; SIZE]);

impl Window {
    fn register(&self, offset: usize) -> u32 {
        u32::from_le_bytes(*self.0[offset..].first_chunk().expect("it is in range"))
    }

    /// The bytes of BAR 0 that an access at this offset stands for, if any.
    pub fn target(&self, offset: u8) -> Option<Range<u64>> {
        let [start, length] = [OFFSET, LENGTH].map(|it| u64::from(self.register(it)));
        let is_sound = self.0[BAR] == 0 && matches!(length, 1 | 2 | 4) && start % length == 0;
        (is_sound && usize::from(offset) >= DATA).then_some(start..start + length)
    }

    /// As many bytes of it as the window is long.
    pub fn data(&self) -> u32 {
        self.register(DATA) & !u32::MAX.unbounded_shl(self.register(LENGTH).saturating_mul(8))
    }

    pub fn set_data(&mut self, size: u8, value: u32) {
        self.write(DATA as u8, size, value);
    }

    pub fn read(&self, offset: u8, size: u8) -> u32 {
        let bytes = self.0.iter().skip(offset.into()).take(size.into());
        bytes.rfold(0, |value, &byte| value << u8::BITS | u32::from(byte))
    }

    pub fn write(&mut self, offset: u8, size: u8, value: u32) {
        for (place, byte) in (offset.into()..).zip(value.to_le_bytes()).take(size.into()) {
            if let BAR | OFFSET..SIZE = place {
                self.0[place] = byte;
            }
        }
    }
}
