//! Ends a process in which one call of the engine, or one whole input, takes too much CPU time.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;

use mlx5_driver::Network;

/// A call that two ticks meet has taken too long.
const TICK_MICROSECONDS: libc::suseconds_t = 100_000;
/// Loading the largest key takes thousands of calls.
const TICKS_FOR_AN_INPUT: u32 = 200;

thread_local! {
    /// The number of ticks, and that of calls at the latest.
    static SEEN: Cell<(u32, Option<u64>)> = const { Cell::new((0, None)) };
}

extern "C" fn on_tick(_: c_int) {
    let ((ticks, earlier), calls) = (SEEN.get(), Some(Network::calls()));
    SEEN.set((ticks + 1, calls));
    if earlier == calls || ticks == TICKS_FOR_AN_INPUT {
        let message = "a step or an input takes too long\n";
        // SAFETY: The bytes outlive the call.
        unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
        std::process::abort();
    }
}

pub fn install() {
    // SAFETY: The handler takes no lock and allocates nothing.
    unsafe { libc::signal(libc::SIGPROF, on_tick as *const () as _) };
}

pub fn watch(input: impl FnOnce()) {
    SEEN.set((0, None));
    tick_every(TICK_MICROSECONDS);
    input();
    tick_every(0);
}

fn tick_every(tv_usec: libc::suseconds_t) {
    let time = libc::timeval { tv_sec: 0, tv_usec };
    let timer = libc::itimerval { it_interval: time, it_value: time };
    // SAFETY: It only reads the settings.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) };
}
