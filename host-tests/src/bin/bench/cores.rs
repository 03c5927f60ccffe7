//! Confines work to some of the machine's cores.

use std::{io, mem, thread};

use anyhow::{Result, ensure};
use libc::cpu_set_t;

/// The threads and processes that `work` starts are confined too.
pub fn confined<T: Send>(cores: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let confined = scope.spawn(|| confine_this_thread(cores).and_then(|()| work()));
        confined.join().expect("the confined work panicked")
    })
}

/// To the first cores that it may use.
fn confine_this_thread(cores: usize) -> Result<()> {
    // SAFETY: A set is plain bits, and with zeros it is empty.
    let [mut allowed, mut chosen]: [cpu_set_t; 2] = unsafe { mem::zeroed() };
    // SAFETY: The size is that of the set.
    succeeded(unsafe { libc::sched_getaffinity(0, size_of::<cpu_set_t>(), &mut allowed) })?;
    // SAFETY: Each number is below the size of the set.
    let is_allowed = |&core: &usize| unsafe { libc::CPU_ISSET(core, &allowed) };
    let first = Vec::from_iter((0..libc::CPU_SETSIZE as usize).filter(is_allowed).take(cores));
    ensure!(first.len() == cores, "this takes {cores} cores, and there is only {}", first.len());
    for core in first {
        // SAFETY: The number came from a set of the same size.
        unsafe { libc::CPU_SET(core, &mut chosen) };
    }
    // SAFETY: The size is that of the set.
    succeeded(unsafe { libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &chosen) })
}

fn succeeded(status: i32) -> Result<()> {
    ensure!(status == 0, "cannot choose cores: {}", io::Error::last_os_error());
    Ok(())
}
