//! The capture and the trace: which are running, and whether all so far are whole.
//!
//! May import: nothing.

mod capture;
mod filter;
mod pipe;
mod recorder;
mod trace;

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use wasmnic::{Brake, Engine, Live};

pub use self::filter::Condition;
use self::recorder::Recorder;
use crate::files::capture_file::CAPTURE;
use crate::files::output::{Kind, is_same_file};

#[derive(Clone, Copy, PartialEq)]
pub enum Recording {
    Capture,
    Trace,
}

/// A recording that is asked for.
#[derive(Clone)]
pub struct Order {
    pub what: Recording,
    pub path: PathBuf,
    /// For a trace.
    pub filter: Vec<Condition>,
}

pub struct Recordings {
    engine: Arc<Live>,
    /// The captures that the config reads.
    inputs: Vec<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// One for each kind of `Recording`.
    running: [Option<Recorder>; 2],
    first_failure: Option<String>,
}

impl Recording {
    pub fn kind(self) -> Kind<'static> {
        match self {
            Self::Capture => CAPTURE,
            Self::Trace => trace::TRACE,
        }
    }

    /// Refuses a file that the server has another use for.
    pub fn check_is_free(self, path: &Path, inputs: &[PathBuf]) -> Result<()> {
        let Ok(found) = fs::metadata(path) else { return Ok(()) };
        let is_input = |input| fs::metadata(input).is_ok_and(|it| is_same_file(&it, &found));
        let failure = self.kind().failure(path);
        ensure!(!inputs.iter().any(is_input), "{failure}: a fault in the config reads it");
        // Lines of text can share a pipe or a terminal.
        if found.is_file() || (self == Self::Capture && found.file_type().is_fifo()) {
            for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
                let stream = File::from(stream.try_clone_to_owned()?).metadata()?;
                ensure!(!is_same_file(&stream, &found), "{failure}: wasmnic's messages go there");
            }
        }
        Ok(())
    }
}

impl Order {
    /// `date` is that of the engine's time 0.
    pub fn start(&self, engine: &Engine, brake: &Brake, date: Duration) -> Result<Recorder> {
        match self.what {
            Recording::Capture => capture::start(&self.path, engine, brake, date),
            Recording::Trace => trace::start(&self.path, self.filter.clone(), engine, brake),
        }
    }
}

impl Recordings {
    pub fn new(engine: Arc<Live>, inputs: Vec<PathBuf>) -> Self {
        Self { engine, inputs, state: Mutex::default() }
    }

    pub fn start(&self, order: &Order) -> Result<()> {
        let (what, path) = (order.what, &order.path);
        let (mut state, name) = (self.state.lock(), what.kind().name);
        if state.running[what as usize].as_ref().is_some_and(Recorder::has_ended) {
            // The log has told of its failure, and the exit status will.
            _ = self.finish(&mut state, what);
        }
        ensure!(
            state.running[what as usize].is_none(),
            "a {name} is running; `stop-{name}` ends it"
        );
        what.check_is_free(path, &self.inputs)?;
        ensure!(
            !state.running.iter().flatten().any(|other| other.writes_to(path)),
            "{}: the capture and the trace need a file each",
            what.kind().failure(path)
        );
        state.running[what as usize] = Some(self.engine.control(|engine, now| {
            order.start(engine, self.engine.brake(), UNIX_EPOCH.elapsed()?.saturating_sub(now))
        })?);
        Ok(())
    }

    /// Fails if the file is not whole.
    pub fn stop(&self, what: Recording) -> Result<()> {
        self.finish(&mut self.state.lock(), what)
    }

    /// Fails if any file that this server has written is not whole.
    pub fn stop_all(&self) -> Result<()> {
        let mut state = self.state.lock();
        for what in [Recording::Capture, Recording::Trace] {
            _ = self.finish(&mut state, what);
        }
        state.first_failure.clone().map_or(Ok(()), |failure| Err(anyhow!(failure)))
    }

    fn finish(&self, state: &mut State, what: Recording) -> Result<()> {
        let recorder = state.running[what as usize].take();
        let recorder = recorder.with_context(|| format!("no {} is running", what.kind().name))?;
        self.engine.control(|engine, _| match what {
            Recording::Capture => engine.on_frame(None),
            Recording::Trace => engine.on_trace(None),
        });
        recorder.finish().inspect_err(|error| {
            state.first_failure.get_or_insert(format!("{error:#}"));
        })
    }
}
