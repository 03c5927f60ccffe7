//! The memory that the translations of all of a NIC's keys may take together.

use crate::base::limits;

#[derive(Default)]
pub struct Quota(usize);

impl Quota {
    pub fn take(&mut self, bytes: usize) -> bool {
        let fits = self.0 + bytes <= limits::TRANSLATION_BYTES;
        self.0 += if fits { bytes } else { 0 };
        fits
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.0 -= bytes;
    }

    /// Lengthens a list, if there is room for that.
    pub fn grow<T: Clone>(&mut self, list: &mut Vec<T>, length: usize, filler: T) -> bool {
        let added = length.saturating_sub(list.len());
        let fits = self.take(added * size_of::<T>());
        if fits {
            list.resize(list.len() + added, filler);
        }
        fits
    }

    #[cfg(test)]
    pub fn used(&self) -> usize {
        self.0
    }
}
