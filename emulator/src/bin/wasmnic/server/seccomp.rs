//! Confines the running server to the system calls that it needs. Any other fails with EPERM, so
//! it cannot start programs, trace processes, mount, or change its credentials.

use anyhow::Result;
use libc::*;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

#[rustfmt::skip]
const ALLOWED: &[&[c_long]] = &[
    // The allocator, guest RAM, and the memories and code of plugins.
    &[SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_membarrier],
    // Wasmtime's images of a plugin's initial memory.
    &[SYS_memfd_create, SYS_ftruncate],
    // Threads for control clients, captures and traces, and their locks.
    &[SYS_clone, SYS_clone3, SYS_set_robust_list, SYS_rseq, SYS_futex, SYS_sched_yield, SYS_exit],
    &[SYS_sched_getaffinity, SYS_prctl, SYS_gettid, SYS_getpid, SYS_getrandom],
    // Traps in plugins, SIGINT and SIGTERM, and the end.
    &[SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_tgkill],
    &[SYS_restart_syscall, SYS_exit_group],
    // The event loop and its timer, and waiting for a pipe.
    &[SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_ppoll, SYS_timerfd_settime],
    &[SYS_clock_gettime, SYS_clock_nanosleep],
    // Descriptors that are open already.
    &[SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_fcntl, SYS_ioctl],
    // The next QEMU, and stream ports that connect again.
    &[SYS_accept4, SYS_socket, SYS_connect, SYS_shutdown, SYS_getsockopt, SYS_setsockopt],
    &[SYS_getsockname, SYS_getpeername, SYS_recvfrom, SYS_recvmsg, SYS_sendto, SYS_sendmsg],
    // Captures, traces, reloaded plugins and their cache; removing the sockets.
    &[SYS_openat, SYS_statx, SYS_fstat, SYS_newfstatat, SYS_getdents64, SYS_getcwd],
    &[SYS_mkdirat, SYS_renameat, SYS_unlinkat, SYS_readlinkat, SYS_flock],
    // The older forms of the above, which glibc uses where they exist.
    #[cfg(target_arch = "x86_64")]
    &[SYS_epoll_wait, SYS_poll, SYS_open, SYS_mkdir, SYS_rename, SYS_unlink, SYS_readlink],
];

pub fn confine() -> Result<()> {
    let rules = ALLOWED.concat().into_iter().map(|call| (call, Vec::new())).collect();
    let (refuse, allow) = (SeccompAction::Errno(EPERM as u32), SeccompAction::Allow);
    let filter = SeccompFilter::new(rules, refuse, allow, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter)?)?)
}
