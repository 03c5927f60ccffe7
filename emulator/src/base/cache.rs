//! The CPU's cache.

#![allow(unsafe_code)]

pub const CACHE_LINE: usize = 64;

/// Asks for a value that starts at a line, and does not wait for it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(CACHE_LINE) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: Every x86-64 has it, and it takes any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
    }
}
