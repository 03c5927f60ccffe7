//! The sends that the emulator is working on.
//!
//! They end in any order, so the program may write over the entry of a slow one. All that is still
//! needed of an entry is therefore copied into a slot, whose number is the request's tag.

use crate::base::limits;
use crate::base::number::Ahn;

#[derive(Clone, Copy)]
pub struct Send {
    pub request_id: u16,
    pub op_type: u8,
    /// Nothing if the entry named none that its queue pair may use.
    pub ah: Option<Ahn>,
    pub is_signalled: bool,
}

#[derive(Default)]
pub struct Started {
    slots: Vec<Option<Send>>,
    free: Vec<u32>,
}

impl Started {
    pub fn room(&self) -> u32 {
        limits::STARTED_SENDS - (self.slots.len() - self.free.len()) as u32
    }

    /// Returns its slot.
    pub fn add(&mut self, send: Send) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.slots[slot as usize] = Some(send);
        slot
    }

    pub fn take(&mut self, slot: u32) -> Option<Send> {
        self.slots.get_mut(slot as usize)?.take().inspect(|_| self.free.push(slot))
    }
}
