//! A child process that plays inputs on a prepared scene, and puts the scene back after each.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process;

use anyhow::Result;
use mlx5_driver::fuzz::Scene;
use mlx5_driver::status_kib;
use rustix::process::{self as unix, Pid, Resource, Rlimit, WaitOptions};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::edges::Edges;
use crate::mappings::{Mapping, PAGE};
use crate::undo::Undo;
use crate::watchdog;

/// What an input may allocate, whether it touches that or not.
const MEMORY_BYTES: u64 = 1 << 30;
const SPARE_HEAP_BYTES: libc::c_int = 32 << 20;
/// A child never unmaps, so it is replaced in good time.
const INPUTS_FOR_A_CHILD: u32 = 5000;
const LONGEST_INPUT: usize = 4096;

pub struct Worker {
    scene: Scene,
    edges: Edges,
    undo: Option<Undo>,
    child: Option<Child>,
}

struct Child {
    pid: Pid,
    inputs: PipeWriter,
    answers: PipeReader,
    served: u32,
}

/// For `Undo`, large blocks come from the heap too, which has room ahead and never shrinks. Without
/// it they are mapped afresh, which spares clearing them.
pub fn shape_heap(is_undone: bool) {
    use libc::{M_MMAP_MAX, M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD};
    let options: &[_] = match is_undone {
        true => &[(M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, i32::MAX), (M_TOP_PAD, SPARE_HEAP_BYTES)],
        false => &[(M_MMAP_THRESHOLD, 1 << 20)],
    };
    // SAFETY: It takes only numbers.
    options.iter().for_each(|&(option, value)| _ = unsafe { libc::mallopt(option, value) });
}

impl Worker {
    pub fn new(scene: Scene, edges: Edges, undo: Option<Undo>) -> Self {
        Self { scene, edges, undo, child: None }
    }

    /// Aborts if the input fails as the first of a child.
    pub fn run(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(LONGEST_INPUT)];
        let message = [&(bytes.len() as u16).to_le_bytes(), bytes].concat();
        loop {
            let mut child = self.child.take().unwrap_or_else(|| self.spawn().unwrap());
            let answer =
                child.inputs.write_all(&message).and_then(|()| child.answers.read_exact(&mut [0]));
            child.served += 1;
            if answer.is_ok() && child.served < INPUTS_FOR_A_CHILD {
                return self.child = Some(child);
            }
            unix::kill_process(child.pid, unix::Signal::KILL).unwrap();
            let (_, status) =
                unix::waitpid(Some(child.pid), WaitOptions::empty()).unwrap().unwrap();
            self.undo.map(Undo::clean_up).transpose().unwrap();
            if answer.is_ok() {
                return;
            } else if child.served == 1 {
                eprintln!("the input failed, with the signal {:?}", status.terminating_signal());
                process::abort();
            }
        }
    }

    fn spawn(&mut self) -> Result<Child> {
        let ((their_inputs, inputs), (answers, their_answers)) = (io::pipe()?, io::pipe()?);
        // SAFETY: The other threads only sleep, and count wasmtime's epochs.
        let pid = unsafe { libc::fork() };
        anyhow::ensure!(pid >= 0, io::Error::last_os_error());
        if let Some(pid) = Pid::from_raw(pid) {
            return Ok(Child { pid, inputs, answers, served: 0 });
        }
        _ = panic::catch_unwind(AssertUnwindSafe(|| {
            self.serve(their_inputs, their_answers).unwrap()
        }));
        process::abort()
    }

    fn serve(&mut self, mut inputs: PipeReader, mut answers: PipeWriter) -> Result<()> {
        unix::set_parent_process_death_signal(Some(unix::Signal::KILL))?;
        // SAFETY: It puts back the default, in place of libFuzzer's report.
        unsafe { libc::signal(libc::SIGABRT, libc::SIG_DFL) };
        let most = Some(status_kib("self", &["VmData"]) as u64 * 1024 + MEMORY_BYTES);
        unix::setrlimit(Resource::Data, Rlimit { current: most, maximum: most })?;
        let mappings = Mapping::all_writable()?.into_iter().filter(Mapping::belongs_to_scene);
        let ranges = Vec::from_iter(mappings.map(|it| it.range));
        let filter = filter_that_keeps_mappings()?;
        watchdog::install();
        self.edges.clear();
        let scene = &raw mut *self.scene;
        if let Some(undo) = self.undo {
            undo.begin(&ranges);
            seccompiler::apply_filter(&filter)?;
        }

        let (mut length, mut bytes) = ([0; 2], [0; LONGEST_INPUT]);
        loop {
            inputs.read_exact(&mut length)?;
            let bytes = &mut bytes[..u16::from_le_bytes(length).into()];
            inputs.read_exact(bytes)?;
            watchdog::watch(|| {
                // SAFETY: The scene is on the heap, and no reference to it outlasts its call.
                unsafe { (*scene)(bytes) }
            });
            self.edges.report();
            match self.undo {
                // SAFETY: All that the stack holds is from before, and the scene is behind a pointer.
                Some(undo) => unsafe { undo.roll_back() },
                None => self.edges.clear(),
            }
            answers.write_all(&[0])?;
        }
    }
}

/// The calls that could not be taken back return 0 and do nothing. Memory that a plugin believes
/// to have opened is opened by its faults.
fn filter_that_keeps_mappings() -> Result<BpfProgram> {
    let not_ours =
        SeccompCondition::new(1, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, PAGE as u64)?;
    let always = [libc::SYS_munmap, libc::SYS_madvise, libc::SYS_brk, libc::SYS_close];
    let rules = always.map(|call| (call, Vec::new())).into_iter();
    let rules = rules.chain([(libc::SYS_mprotect, vec![SeccompRule::new(vec![not_ours])?])]);
    let (allow, pretend) = (SeccompAction::Allow, SeccompAction::Errno(0));
    let architecture = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(rules.collect(), allow, pretend, architecture)?.try_into()?)
}
