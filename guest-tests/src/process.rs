//! Child processes that do not outlive the lab, and the signals that end it.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal, setsid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// How often the lab looks at its processes and their logs.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

const TIME_TO_EXIT: Duration = Duration::from_secs(10);

/// Runs a command to its end and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} ended with {}:\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// Lets the child have a file, and returns its number there. It must stay open until the spawn.
pub fn pass_on(command: &mut Command, file: &impl AsRawFd) -> RawFd {
    let number = file.as_raw_fd();
    let keep = move || {
        // SAFETY: the descriptor is open, as the caller keeps it so.
        let file = unsafe { BorrowedFd::borrow_raw(number) };
        Ok(fcntl_setfd(file, FdFlags::empty())?)
    };
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(keep) };
    number
}

/// Has a file lose its setuid bit when the child writes to it, as for any user but root.
pub fn forbid_keeping_setuid(command: &mut Command) {
    const CAP_FSETID: libc::c_ulong = 4;
    let forbid = || {
        // SAFETY: the call takes no pointer. It is refused to users who lack the right anyway.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_FSETID) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(forbid) };
}

#[derive(PartialEq)]
pub enum Side {
    Foreground,
    Background,
}

/// Returns twice. The copy in the background has left the terminal's session.
pub fn fork_to_background() -> io::Result<Side> {
    // SAFETY: the lab has started no thread, so the copy has all that it needs.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(setsid().map(|_| Side::Background)?),
        _ => Ok(Side::Foreground),
    }
}

/// A child that ends when this is dropped, or when the lab is killed.
pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let die_with_lab = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(die_with_lab) };
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self(child))
    }

    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    /// Asks the process to exit, and kills it if it does not.
    pub fn stop(&mut self) -> io::Result<ExitStatus> {
        if self.exit_status()?.is_none() {
            kill_process(Pid::from_child(&self.0), Signal::TERM)?;
        }
        let deadline = Instant::now() + TIME_TO_EXIT;
        while self.exit_status()?.is_none() && Instant::now() < deadline {
            sleep(POLL_INTERVAL);
        }
        self.0.kill()?;
        self.0.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

/// A file that outgrows `ulimit -f` then gives a write error, as a full disk does.
pub fn survive_file_size_limit() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Catches the signals that ask the lab to end, so that it can clean up first.
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    pub fn watch() -> io::Result<Self> {
        let caught = Arc::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
        }
        Ok(Self(caught))
    }

    /// The status that a shell would report for the signal, once one has come.
    pub fn exit_status(&self) -> Option<u8> {
        let signal = self.0.load(Ordering::Relaxed);
        (signal != 0).then(|| 128 + signal as u8)
    }
}
