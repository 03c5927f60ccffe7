//! A CRC-32 that can be taken while memory is waited for.

use std::cell::Cell;

use crc32fast::Hasher;
use vm_memory::VolatileSlice;

#[cfg(target_arch = "x86_64")]
use super::folding::Fold;

/// The CRC of all bytes so far.
pub struct Crc(Cell<u32>);

impl Crc {
    pub fn after(seed: u32) -> Self {
        Self(seed.into())
    }

    pub fn value(&self) -> u32 {
        self.0.get()
    }

    #[inline(always)]
    pub fn update(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.0.set(continued(self.value(), bytes));
        }
    }

    /// The two have one length. The CRC is of what lands in `into`, even if `from` changes.
    #[inline(always)]
    pub fn copy(&self, from: VolatileSlice, into: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(fold) = Fold::for_length(into.len()) {
            let (folded, done) = fold.copy(self.value(), from, into);
            self.0.set(continued(u32::MAX, &folded));
            let (from, into) = (from.offset(done).expect("it has been read"), &mut into[done..]);
            from.copy_to(into);
            return self.update(into);
        }
        from.copy_to(into);
        self.update(into);
    }

    /// Meanwhile brings `place` into cache, where the bytes are about to go.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub fn update_and_fetch(&self, bytes: &[u8], place: VolatileSlice) {
        #[cfg(target_arch = "x86_64")]
        if let Some(fold) = Fold::for_length(bytes.len()) {
            let (folded, done) = fold.fetch(self.value(), bytes, place);
            self.0.set(continued(u32::MAX, &folded));
            return self.update(&bytes[done..]);
        }
        self.update(bytes);
    }
}

#[inline(always)]
fn continued(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copying_gives_the_librarys_crc_at_every_length_and_alignment() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..700).chain([4096, 9000]) {
            let (skipped, seed) = (random.usize(..64), random.u32(..));
            let mut from = Vec::from_iter((0..skipped + length).map(|_| random.u8(..)));
            let (crc, mut into) = (Crc::after(seed), vec![0; length]);
            crc.copy(VolatileSlice::from(&mut from[skipped..]), &mut into);
            assert_eq!(into, from[skipped..]);
            assert_eq!(crc.value(), continued(seed, &into), "{length} bytes");
            let again = Crc::after(seed);
            again.update_and_fetch(&into, VolatileSlice::from(&mut from[skipped..]));
            assert_eq!(again.value(), crc.value(), "{length} bytes");
        }
    }
}
