//! The resets that vector 0 announces. Each is over by the time the driver hears of it.

use crate::base::vectors::{self, Due};

const ENABLE: u32 = 0x2_0400;
/// A write clears the causes that it names.
const CLEAR: u32 = 0x2_0700;
const CAUSES: u32 = 0x2_0800;
pub const REQUEST: u32 = 0x2_0a00;

/// In `REQUEST`.
pub const WANTS_GLOBAL: u32 = 1 << 0;

#[derive(Clone, Copy)]
pub enum Cause {
    Global = 1 << 5,
    /// The management processor has started again.
    Firmware = 1 << 7,
}

#[derive(Default)]
pub struct Resets {
    causes: u32,
    is_masked: bool,
}

impl Resets {
    /// Until then, the driver still rings for what is gone.
    #[inline]
    pub fn is_acknowledged(&self) -> bool {
        self.causes == 0
    }

    pub fn announce(&mut self, due: &mut Due, cause: Cause) {
        self.causes |= cause as u32;
        self.interrupt(due);
    }

    pub fn read(&self, register: u32) -> u32 {
        match register {
            ENABLE => (!self.is_masked).into(),
            CAUSES => self.causes,
            _ => 0,
        }
    }

    pub fn write(&mut self, due: &mut Due, register: u32, value: u32) {
        match register {
            ENABLE => {
                self.is_masked = value & 1 == 0;
                self.interrupt(due);
            }
            CLEAR => self.causes &= !value,
            _ => {}
        }
    }

    fn interrupt(&self, due: &mut Due) {
        if self.causes != 0 && !self.is_masked {
            due.add(vectors::RESETS);
        }
    }
}
