//! Guest RAM as the rust-vmm crates want to see it.

use std::iter::FusedIterator;

use vm_memory::guest_memory::{GuestMemorySliceIterator, Result};
use vm_memory::{GuestAddress, GuestMemoryError, GuestMemoryMmap, Permissions, VolatileSlice};

use super::ram::{GuestMemory, Use};

pub struct Bus<'a>(pub &'a GuestMemory);

struct Slices<'a> {
    memory: &'a GuestMemory,
    address: u64,
    remaining: usize,
    usage: Use,
}

impl vm_memory::GuestMemory for Bus<'_> {
    type PhysicalMemory = GuestMemoryMmap;
    type Bitmap = ();

    fn check_range(&self, address: GuestAddress, count: usize, access: Permissions) -> bool {
        self.get_slices(address, count, access).is_ok_and(|mut all| all.all(|slice| slice.is_ok()))
    }

    fn get_slices<'a>(
        &'a self,
        GuestAddress(address): GuestAddress,
        remaining: usize,
        access: Permissions,
    ) -> Result<impl GuestMemorySliceIterator<'a, ()>> {
        let usage = if access.has_write() { Use::Write } else { Use::Read };
        Ok(Slices { memory: self.0, address, remaining, usage })
    }
}

impl<'a> Iterator for Slices<'a> {
    type Item = Result<VolatileSlice<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let wanted = Some(self.remaining).filter(|&bytes| bytes > 0)?;
        let slice = self.memory.slice(self.address, wanted, self.usage);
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
