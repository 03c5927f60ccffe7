//! libFuzzer's entry, which `ci/fuzz-rustc.sh` links in.

use std::env;
use std::ffi::{CString, c_char, c_int};
use std::sync::atomic::{AtomicPtr, Ordering};

type Run<'a> = &'a mut dyn FnMut(&[u8]);
type Callback = unsafe extern "C" fn(*const u8, usize) -> c_int;

static RUN: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(count: &mut c_int, words: &mut *const *const c_char, run: Callback);
}

unsafe extern "C" fn run_one(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer passes `size` bytes, on the thread that waits in `drive`.
    unsafe { (*RUN.load(Ordering::Relaxed).cast::<Run>())(std::slice::from_raw_parts(data, size)) };
    0
}

pub fn drive(mut run: Run) {
    RUN.store((&raw mut run).cast(), Ordering::Relaxed);
    // The target's name stands for the program's.
    let words = Vec::from_iter(env::args().skip(1).flat_map(CString::new));
    let pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
    // SAFETY: The words outlive the call.
    unsafe { LLVMFuzzerRunDriver(&mut (words.len() as c_int), &mut pointers.as_ptr(), run_one) }
}
