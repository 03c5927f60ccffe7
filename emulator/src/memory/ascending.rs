//! Payload is stored in the order of its addresses, as a PCIe write is. Programs poll the end of a
//! buffer to learn that all of it has come, and `memcpy` may store the end first.

#![allow(unsafe_code)]

use std::sync::atomic::{Ordering, fence};

use vm_memory::VolatileSlice;

const BLOCK: usize = 32;

#[inline(always)]
pub fn store(into: VolatileSlice, data: &[u8]) {
    assert_eq!(into.len(), data.len());
    let to = into.ptr_guard_mut().as_ptr();
    let (head, rest) = data.split_at(to.align_offset(BLOCK).min(data.len()));
    // SAFETY: `into` is as long as the three parts together, and the head aligns the blocks.
    unsafe {
        store_words(to, head);
        let tail = store_blocks(to.add(head.len()), rest);
        store_words(to.add(data.len() - tail.len()), tail);
    }
}

/// Each store is the widest that is aligned, so a word that the guest polls changes at once.
///
/// # Safety
///
/// `to` must be writable for the length of `data`.
#[inline(always)]
unsafe fn store_words(mut to: *mut u8, mut data: &[u8]) {
    while !data.is_empty() {
        let size = 1 << to.addr().trailing_zeros().min(data.len().ilog2()).min(3);
        fence(Ordering::Release);
        // SAFETY: Both have `size` bytes, and `to` is aligned to that.
        unsafe {
            match size {
                1 => store_one::<u8>(to, data.as_ptr()),
                2 => store_one::<u16>(to, data.as_ptr()),
                4 => store_one::<u32>(to, data.as_ptr()),
                _ => store_one::<u64>(to, data.as_ptr()),
            }
            to = to.add(size);
        }
        data = &data[size..];
    }
}

/// Returns the rest, which is everything on a CPU that lacks the instructions or reorders stores.
///
/// # Safety
///
/// As for [`store_words`], and unless `data` is empty `to` must be aligned to a block.
#[inline(always)]
unsafe fn store_blocks(to: *mut u8, data: &[u8]) -> &[u8] {
    #[cfg(target_arch = "x86_64")]
    if data.len() >= BLOCK && is_x86_feature_detected!("avx") {
        #[target_feature(enable = "avx")]
        unsafe fn with_vectors(to: *mut u8, blocks: &[[u8; BLOCK]]) {
            use std::arch::x86_64::__m256i;
            for (index, block) in blocks.iter().enumerate() {
                // SAFETY: A vector is a block, and the caller vouches for the place.
                unsafe { store_one::<__m256i>(to.add(index * BLOCK), block.as_ptr()) }
            }
        }
        let (blocks, rest) = data.as_chunks();
        // SAFETY: The CPU has the feature, and the caller vouches for the place.
        unsafe { with_vectors(to, blocks) };
        return rest;
    }
    data
}

/// # Safety
///
/// `Word` must be plain bytes, that many must be at both places, and `to` must be aligned for it.
#[inline(always)]
unsafe fn store_one<Word>(to: *mut u8, from: *const u8) {
    // SAFETY: The caller vouches for all of it.
    unsafe { to.cast::<Word>().write_volatile(from.cast::<Word>().read_unaligned()) }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use vm_memory::{MmapRegion, VolatileMemory};

    use super::*;

    fn store_without_vectors(into: VolatileSlice, data: &[u8]) {
        // SAFETY: The tests give a slice that is as long as the data.
        unsafe { store_words(into.ptr_guard_mut().as_ptr(), data) }
    }

    #[test]
    fn every_length_lands_at_every_alignment_and_nothing_else_changes() {
        check_lengths(store);
        check_lengths(store_without_vectors);
    }

    fn check_lengths(store: fn(VolatileSlice, &[u8])) {
        let data = Vec::from_iter(1..=200);
        for start in 0..BLOCK {
            for length in 0..data.len() {
                let (mut found, mut expected) = (vec![0; 300], vec![0; 300]);
                store(VolatileSlice::from(&mut found[start..start + length]), &data[..length]);
                expected[start..start + length].copy_from_slice(&data[..length]);
                assert_eq!(found, expected, "{length} bytes at {start}");
            }
        }
    }

    #[test]
    fn a_reader_never_sees_a_byte_before_an_earlier_one() {
        let memory = MmapRegion::<()>::new(4096).unwrap();
        let byte = |at| memory.get_ref::<u8>(at).unwrap().load();
        for length in [100, 200, 400, 1000, 2000, 4096].repeat(20) {
            store(memory.get_slice(0, length).unwrap(), &vec![0; length]);
            thread::scope(|scope| {
                let writer = scope.spawn(|| {
                    for mark in 1..=u8::MAX {
                        store(memory.get_slice(0, length).unwrap(), &vec![mark; length]);
                    }
                });
                while !writer.is_finished() {
                    let backwards = [length - 1, length - 70, length / 4, 0].map(byte);
                    assert!(backwards.is_sorted(), "{length} bytes: {backwards:?}");
                }
            });
        }
    }
}
