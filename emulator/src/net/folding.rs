//! Bytes times x^n, reduced, can be added to those n bits later without changing the CRC. So any
//! number of blocks fold into 16 bytes, whose CRC after a seed of all ones is that of them all.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::{transmute, transmute_copy};

use vm_memory::VolatileSlice;

use crate::base::cache::CACHE_LINE;

const BLOCK: usize = 128;
const REFLECTED_POLYNOMIAL: u32 = 0xedb8_8320;

type Folded = [u8; 16];

/// Instructions that this CPU has.
#[derive(Clone, Copy)]
pub struct Fold {
    is_wide: bool,
}

/// So many blocks that can be read, and a place for them. It can be written if they are copied.
struct Span {
    from: *const u8,
    to: *mut u8,
    blocks: usize,
}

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

/// What carries the earlier and the later half of 16 bytes over this distance.
const fn factors(bytes: usize) -> __m128i {
    // SAFETY: Both are 16 plain bytes.
    unsafe { transmute([power_of_x(8 * bytes + 32), power_of_x(8 * bytes - 32)]) }
}

impl Fold {
    #[inline(always)]
    pub fn for_length(bytes: usize) -> Option<Self> {
        (bytes >= 2 * BLOCK).then(|| Self::wide().or_else(Self::narrow))?
    }

    #[inline(always)]
    fn wide() -> Option<Self> {
        let is_able = is_x86_feature_detected!("vpclmulqdq") && is_x86_feature_detected!("avx2");
        is_able.then_some(Self { is_wide: true })
    }

    #[inline(always)]
    fn narrow() -> Option<Self> {
        let is_able = is_x86_feature_detected!("pclmulqdq") && is_x86_feature_detected!("avx");
        is_able.then_some(Self { is_wide: false })
    }

    /// Copies and folds the whole blocks. Returns the fold, and how many bytes it stands for.
    #[inline(always)]
    pub fn copy(self, crc: u32, from: VolatileSlice, into: &mut [u8]) -> (Folded, usize) {
        let blocks = from.len().min(into.len()) / BLOCK;
        let span = Span { from: from.ptr_guard().as_ptr(), to: into.as_mut_ptr(), blocks };
        (self.run::<true>(crc, span), blocks * BLOCK)
    }

    /// The same, but in place of copying it only brings the blocks' place into cache.
    #[inline(always)]
    pub fn fetch(self, crc: u32, from: &[u8], place: VolatileSlice) -> (Folded, usize) {
        let blocks = from.len() / BLOCK;
        let span = Span { from: from.as_ptr(), to: place.ptr_guard_mut().as_ptr(), blocks };
        (self.run::<false>(crc, span), blocks * BLOCK)
    }

    #[inline(always)]
    fn run<const COPIES: bool>(self, crc: u32, span: Span) -> Folded {
        // SAFETY: The CPU has the features.
        unsafe {
            if self.is_wide { fold_256::<COPIES>(crc, span) } else { fold_128::<COPIES>(crc, span) }
        }
    }
}

#[target_feature(enable = "avx2,vpclmulqdq")]
fn fold_256<const COPIES: bool>(crc: u32, span: Span) -> Folded {
    let add = |a, b| _mm256_xor_si256(a, b);
    let carry = |sum, factors| {
        let factors = _mm256_broadcastsi128_si256(factors);
        let earlier = _mm256_clmulepi64_epi128::<0x00>(sum, factors);
        add(earlier, _mm256_clmulepi64_epi128::<0x11>(sum, factors))
    };
    // SAFETY: A vector is plain bytes.
    let sum = unsafe { fold::<__m256i, 4, COPIES>(crc, span, add, carry) };
    let earlier = _mm256_castsi256_si128(carry(sum, const { factors(16) }));
    // SAFETY: The same.
    unsafe { transmute(_mm_xor_si128(earlier, _mm256_extracti128_si256::<1>(sum))) }
}

#[target_feature(enable = "avx,pclmulqdq")]
fn fold_128<const COPIES: bool>(crc: u32, span: Span) -> Folded {
    let add = |a, b| _mm_xor_si128(a, b);
    let carry = |sum, factors| {
        let earlier = _mm_clmulepi64_si128::<0x00>(sum, factors);
        add(earlier, _mm_clmulepi64_si128::<0x11>(sum, factors))
    };
    // SAFETY: A vector is plain bytes.
    unsafe { transmute(fold::<__m128i, 8, COPIES>(crc, span, add, carry)) }
}

/// # Safety
///
/// A `Vector` must be plain bytes.
#[inline(always)]
unsafe fn fold<Vector: Copy, const LANES: usize, const COPIES: bool>(
    crc: u32,
    Span { from, to, blocks }: Span,
    add: impl Fn(Vector, Vector) -> Vector,
    carry: impl Fn(Vector, __m128i) -> Vector,
) -> Vector {
    const { assert!(size_of::<[Vector; LANES]>() == BLOCK) };
    let from = from.cast::<Unaligned<Vector>>();
    let mut start = [0; BLOCK];
    start[..size_of_val(&crc)].copy_from_slice(&(!crc).to_le_bytes());
    // SAFETY: The lanes fill a block, the span holds the blocks, and a prefetch takes any address.
    unsafe {
        let mut carried: [Vector; LANES] = transmute_copy(&start);
        let mut sum = carried;
        for block in 0..blocks {
            for line in (0..BLOCK).step_by(CACHE_LINE).filter(|_| !COPIES) {
                _mm_prefetch::<_MM_HINT_T0>(to.wrapping_add(block * BLOCK + line).cast());
            }
            for lane in 0..LANES {
                let Unaligned(data) = from.add(block * LANES + lane).read_volatile();
                if COPIES {
                    to.cast::<Vector>().add(block * LANES + lane).write_unaligned(data);
                }
                sum[lane] = add(carried[lane], data);
                carried[lane] = carry(sum[lane], const { factors(BLOCK) });
            }
        }
        let halvings = const { [factors(BLOCK / 2), factors(BLOCK / 4), factors(BLOCK / 8)] };
        for (step, factors) in (1..=LANES.ilog2()).zip(halvings) {
            for lane in 0..LANES >> step {
                sum[lane] = add(carry(sum[lane], factors), sum[lane + (LANES >> step)]);
            }
        }
        sum[0]
    }
}

#[cfg(test)]
mod tests {
    use crc32fast::Hasher;

    use super::*;

    fn crc(seed: u32, bytes: &[u8]) -> u32 {
        let mut hasher = Hasher::new_with_initial(seed);
        hasher.update(bytes);
        hasher.finalize()
    }

    #[test]
    fn each_fold_that_this_cpu_can_run_keeps_the_crc() {
        let mut random = fastrand::Rng::with_seed(1);
        for fold in [Fold::wide(), Fold::narrow()].into_iter().flatten() {
            for length in (1..80).map(|blocks| blocks * BLOCK) {
                let (skipped, seed) = (random.usize(..64), random.u32(..));
                let mut from = Vec::from_iter((0..skipped + length).map(|_| random.u8(..)));
                let (from, mut into) = (&mut from[skipped..], vec![0; length]);
                let (folded, done) = fold.copy(seed, VolatileSlice::from(&mut *from), &mut into);
                assert_eq!((&*into, done), (&*from, length));
                assert_eq!(crc(u32::MAX, &folded), crc(seed, from));
                assert_eq!(fold.fetch(seed, &into, VolatileSlice::from(from)), (folded, done));
            }
        }
    }
}
