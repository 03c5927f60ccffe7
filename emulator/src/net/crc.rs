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
    use std::mem::transmute;

    use vm_memory::VolatileSlice;

    const BLOCK: usize = size_of::<Block>();
    const REFLECTED_POLYNOMIAL: u32 = 0xedb8_8320;
    /// For the earlier and the later half of each 16 bytes.
    const FACTORS: [i64; 2] = [power_of_x(8 * BLOCK + 32), power_of_x(8 * BLOCK - 32)];

    type Block = [__m256i; 4];

    #[repr(C, packed)]
    struct Unaligned(__m256i);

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
        let can_fold =
            || is_x86_feature_detected!("vpclmulqdq") && is_x86_feature_detected!("avx2");
        if into.len() < 2 * BLOCK || !can_fold() {
            return (from, into);
        }
        let (blocks, rest) = into.as_chunks_mut();
        let unread = from.offset(blocks.len() * BLOCK).expect("both have one length");
        // SAFETY: The CPU has the features, and `offset` has shown that `from` is long enough.
        let folded = unsafe { fold(crc.get(), from.ptr_guard().as_ptr().cast(), blocks) };
        crc.set(super::continued(u32::MAX, &folded));
        (unread, rest)
    }

    /// # Safety
    ///
    /// `from` must be readable for the length of `into`.
    #[target_feature(enable = "avx2,vpclmulqdq")]
    unsafe fn fold(crc: u32, from: *const Unaligned, into: &mut [[u8; BLOCK]]) -> [u8; BLOCK] {
        let factors = _mm256_set_epi64x(FACTORS[1], FACTORS[0], FACTORS[1], FACTORS[0]);
        let mut carried = [_mm256_setzero_si256(); 4];
        carried[0] = _mm256_zextsi128_si256(_mm_cvtsi32_si128(!crc as i32));
        let mut sum: Block = carried;
        for (index, block) in into.iter_mut().enumerate() {
            for (lane, bytes) in block.as_chunks_mut::<32>().0.iter_mut().enumerate() {
                // SAFETY: The caller vouches for the source, and `bytes` holds one vector.
                let data = unsafe {
                    let Unaligned(data) = from.add(index * sum.len() + lane).read_volatile();
                    _mm256_storeu_si256(bytes.as_mut_ptr().cast(), data);
                    data
                };
                sum[lane] = _mm256_xor_si256(carried[lane], data);
                carried[lane] = _mm256_xor_si256(
                    _mm256_clmulepi64_epi128::<0x00>(sum[lane], factors),
                    _mm256_clmulepi64_epi128::<0x11>(sum[lane], factors),
                );
            }
        }
        // SAFETY: Both are plain bytes.
        unsafe { transmute(sum) }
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
