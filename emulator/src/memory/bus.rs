//! Guest RAM as the rust-vmm crates want to see it.

use std::iter::FusedIterator;
use std::sync::atomic::{Ordering, fence};

use vm_memory::guest_memory::{GuestMemorySliceIterator, Result};
use vm_memory::{GuestAddress, GuestMemoryError, GuestMemoryMmap, Permissions, VolatileSlice};

use super::ram::{GuestMemory, Unmapped, Use};

/// Enough for a descriptor.
const STAGE_BYTES: usize = 16;

/// Those crates read for themselves. So that a journal has what they saw, they are shown a copy here.
#[derive(Default)]
#[repr(align(8))]
pub struct Stage([u8; STAGE_BYTES]);

pub struct Bus<'a> {
    memory: &'a GuestMemory,
    stage: Option<VolatileSlice<'a>>,
}

struct Slices<'a> {
    memory: &'a GuestMemory,
    stage: Option<VolatileSlice<'a>>,
    address: u64,
    remaining: usize,
    usage: Use,
}

impl<'a> Bus<'a> {
    pub fn new(memory: &'a GuestMemory, stage: &'a mut Stage) -> Self {
        Self { memory, stage: memory.tape().is_on().then_some(stage.0.as_mut_slice().into()) }
    }

    fn slices(
        &self,
        GuestAddress(address): GuestAddress,
        count: usize,
        access: Permissions,
    ) -> Slices<'a> {
        let usage = if access.has_write() { Use::Write } else { Use::Read };
        let stage = self.stage.filter(|_| usage == Use::Read);
        Slices { memory: self.memory, stage, address, remaining: count, usage }
    }
}

impl vm_memory::GuestMemory for Bus<'_> {
    type PhysicalMemory = GuestMemoryMmap;
    type Bitmap = ();

    fn check_range(&self, address: GuestAddress, count: usize, access: Permissions) -> bool {
        Slices { stage: None, ..self.slices(address, count, access) }.all(|slice| slice.is_ok())
    }

    fn get_slices<'a>(
        &'a self,
        address: GuestAddress,
        count: usize,
        access: Permissions,
    ) -> Result<impl GuestMemorySliceIterator<'a, ()>> {
        let slices: Slices<'a> = self.slices(address, count, access);
        Ok(slices)
    }
}

impl<'a> Slices<'a> {
    fn staged(&self, stage: VolatileSlice<'a>) -> std::result::Result<VolatileSlice<'a>, Unmapped> {
        let copy = &mut [0; STAGE_BYTES][..self.remaining.min(STAGE_BYTES)];
        self.memory.read(self.address, copy)?;
        fence(Ordering::Acquire);
        stage.copy_from(copy);
        Ok(stage.subslice(0, copy.len()).expect("the stage is as long"))
    }
}

impl<'a> Iterator for Slices<'a> {
    type Item = Result<VolatileSlice<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let wanted = Some(self.remaining).filter(|&bytes| bytes > 0)?;
        let slice = match self.stage {
            Some(stage) => self.staged(stage),
            None => self.memory.slice(self.address, wanted, self.usage),
        };
        let length = slice.map_or(wanted, |slice| slice.len());
        (self.address, self.remaining) =
            (self.address.wrapping_add(length as u64), wanted - length);
        Some(
            slice.map_err(|unmapped| {
                GuestMemoryError::InvalidGuestAddress(GuestAddress(unmapped.0))
            }),
        )
    }
}

impl FusedIterator for Slices<'_> {}

impl<'a> GuestMemorySliceIterator<'a, ()> for Slices<'a> {}
