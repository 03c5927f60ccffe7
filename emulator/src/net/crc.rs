//! A CRC-32 that can be taken while its input is copied, which hides the wait for memory.

use std::cell::Cell;

use crc32fast::Hasher;
use vm_memory::VolatileSlice;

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
        let (from, into) = folding::copy_blocks(&self.0, from, into);
        from.copy_to(into);
        self.update(into);
    }
}

#[inline(always)]
fn continued(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

/// A block times x^1024, reduced, can be added to the next block without changing the CRC. So any
/// number of blocks fold into one.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod folding {
    use std::arch::x86_64::*;
    use std::cell::Cell;
    use std::mem::transmute_copy;

    use vm_memory::VolatileSlice;

    const BLOCK: usize = 128;
    const REFLECTED_POLYNOMIAL: u32 = 0xedb8_8320;
    /// For the earlier and the later half of each 16 bytes.
    const FACTORS: [i64; 2] = [power_of_x(8 * BLOCK + 32), power_of_x(8 * BLOCK - 32)];

    type Block = [u8; BLOCK];
    /// Copies from the pointer, which must be readable for the length of the blocks.
    type Fold = unsafe fn(u32, *const u8, &mut [Block]) -> Block;

    #[repr(C, packed)]
    struct Unaligned<Vector>(Vector);

    const fn power_of_x(mut exponent: usize) -> i64 {
        let mut power = 1 << 31;
        while exponent > 0 {
            power = (power >> 1) ^ ((power & 1) * REFLECTED_POLYNOMIAL);
            exponent -= 1;
        }
        (power as i64) << 1
    }

    /// Returns the rest of each, which is everything on a CPU without the instructions.
    #[inline(always)]
    pub fn copy_blocks<'a, 'b>(
        crc: &Cell<u32>,
        from: VolatileSlice<'a>,
        into: &'b mut [u8],
    ) -> (VolatileSlice<'a>, &'b mut [u8]) {
        match (into.len() >= 2 * BLOCK).then(|| folds().next()).flatten() {
            Some(fold) => copy_with(fold, crc, from, into),
            None => (from, into),
        }
    }

    /// The fold is one of [`folds`].
    #[inline(always)]
    fn copy_with<'a, 'b>(
        fold: Fold,
        crc: &Cell<u32>,
        from: VolatileSlice<'a>,
        into: &'b mut [u8],
    ) -> (VolatileSlice<'a>, &'b mut [u8]) {
        let (blocks, rest) = into.as_chunks_mut();
        let unread = from.offset(blocks.len() * BLOCK).expect("both have one length");
        // SAFETY: The CPU has the features, and `offset` has shown that `from` is long enough.
        let folded = unsafe { fold(crc.get(), from.ptr_guard().as_ptr(), blocks) };
        crc.set(super::continued(u32::MAX, &folded));
        (unread, rest)
    }

    /// Those that this CPU can run, widest first.
    #[inline(always)]
    fn folds() -> impl Iterator<Item = Fold> {
        let has_256 = is_x86_feature_detected!("vpclmulqdq") && is_x86_feature_detected!("avx2");
        let has_128 = is_x86_feature_detected!("pclmulqdq") && is_x86_feature_detected!("avx");
        has_256.then_some(fold_256 as Fold).into_iter().chain(has_128.then_some(fold_128 as Fold))
    }

    #[target_feature(enable = "avx2,vpclmulqdq")]
    unsafe fn fold_256(crc: u32, from: *const u8, into: &mut [Block]) -> Block {
        let factors = _mm256_set_epi64x(FACTORS[1], FACTORS[0], FACTORS[1], FACTORS[0]);
        let add = |a, b| _mm256_xor_si256(a, b);
        let carry = |sum| {
            let earlier = _mm256_clmulepi64_epi128::<0x00>(sum, factors);
            add(earlier, _mm256_clmulepi64_epi128::<0x11>(sum, factors))
        };
        // SAFETY: The caller vouches for the source.
        unsafe { fold::<__m256i, 4>(crc, from, into, add, carry) }
    }

    #[target_feature(enable = "avx,pclmulqdq")]
    unsafe fn fold_128(crc: u32, from: *const u8, into: &mut [Block]) -> Block {
        let factors = _mm_set_epi64x(FACTORS[1], FACTORS[0]);
        let add = |a, b| _mm_xor_si128(a, b);
        let carry = |sum| {
            let earlier = _mm_clmulepi64_si128::<0x00>(sum, factors);
            add(earlier, _mm_clmulepi64_si128::<0x11>(sum, factors))
        };
        // SAFETY: The caller vouches for the source.
        unsafe { fold::<__m128i, 8>(crc, from, into, add, carry) }
    }

    /// # Safety
    ///
    /// As for [`Fold`], and a `Vector` must be plain bytes.
    #[inline(always)]
    unsafe fn fold<Vector: Copy, const LANES: usize>(
        crc: u32,
        from: *const u8,
        into: &mut [Block],
        add: impl Fn(Vector, Vector) -> Vector,
        carry: impl Fn(Vector) -> Vector,
    ) -> Block {
        const { assert!(size_of::<[Vector; LANES]>() == BLOCK) };
        let from = from.cast::<Unaligned<Vector>>();
        let mut start = [0; BLOCK];
        start[..size_of_val(&crc)].copy_from_slice(&(!crc).to_le_bytes());
        // SAFETY: The lanes fill a block, and the caller vouches for the rest.
        unsafe {
            let mut carried: [Vector; LANES] = transmute_copy(&start);
            let mut sum = carried;
            for (index, block) in into.iter_mut().enumerate() {
                for lane in 0..LANES {
                    let Unaligned(data) = from.add(index * LANES + lane).read_volatile();
                    block.as_mut_ptr().cast::<Vector>().add(lane).write_unaligned(data);
                    sum[lane] = add(carried[lane], data);
                    carried[lane] = carry(sum[lane]);
                }
            }
            transmute_copy(&sum)
        }
    }

    #[test]
    fn each_fold_that_this_cpu_can_run_gives_the_librarys_crc() {
        let mut random = fastrand::Rng::with_seed(1);
        for (fold, blocks) in folds().flat_map(|fold| (1..80).map(move |blocks| (fold, blocks))) {
            let (skipped, seed) = (random.usize(..64), random.u32(..));
            let mut from = Vec::from_iter((0..skipped + blocks * BLOCK).map(|_| random.u8(..)));
            let (crc, mut into) = (Cell::new(seed), vec![0; blocks * BLOCK]);
            copy_with(fold, &crc, VolatileSlice::from(&mut from[skipped..]), &mut into);
            assert_eq!((&into[..], crc.get()), (&from[skipped..], super::continued(seed, &into)));
        }
    }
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
        }
    }
}
