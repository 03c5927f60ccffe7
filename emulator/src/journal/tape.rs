//! What the parts of the engine tell of their inputs and outputs. While no journal is recorded or
//! replayed, each of these calls is one branch.

use std::sync::Arc;
use std::{io, mem};

use anyhow::{Result, bail};
use parking_lot::{ArcMutexGuard, Mutex, RawMutex};

use super::entry::{Entry, Input, NicInput, Output};
use super::file::{Reader, Writer};
use crate::base::ids::Nanos;

/// Clones share the journal.
#[derive(Clone, Default)]
pub struct Tape {
    deck: Option<Arc<Deck>>,
    /// For a NIC's own clone.
    nic: u32,
}

struct Deck {
    turnstile: Arc<Mutex<()>>,
    mode: Mutex<Mode>,
}

enum Mode {
    Recording(Writer),
    Replaying(Reader),
    Stopped(Result<()>),
}

/// While a thread has this, no other gives the engine an input. It is taken after a NIC's lock, and
/// before the switch's.
#[must_use]
pub struct Turn {
    _guard: Option<ArcMutexGuard<RawMutex, ()>>,
}

/// The first thing that a replay did not do as the journal says.
#[derive(Debug, thiserror::Error)]
#[error("in the journal next came {recorded}, and in this run {replayed}")]
pub struct Difference {
    recorded: String,
    replayed: String,
}

impl Tape {
    pub fn recording(writer: Writer) -> Self {
        Self::of(Mode::Recording(writer))
    }

    pub fn replaying(reader: Reader) -> Self {
        Self::of(Mode::Replaying(reader))
    }

    fn of(mode: Mode) -> Self {
        Self { deck: Some(Arc::new(Deck { turnstile: Arc::default(), mode: mode.into() })), nic: 0 }
    }

    pub fn for_nic(&self, nic: usize) -> Self {
        Self { nic: nic as u32, ..self.clone() }
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.deck.is_some()
    }

    #[inline(always)]
    pub fn turn(&self) -> Turn {
        Turn { _guard: self.deck.as_ref().map(|deck| deck.turnstile.lock_arc()) }
    }

    /// The caller has the turn.
    #[inline(always)]
    pub fn note(&self, now: Nanos, input: impl FnOnce() -> Input) {
        if let Some(deck) = &self.deck {
            deck.note(now, input);
        }
    }

    #[inline(always)]
    pub fn input(&self, now: Nanos, input: impl FnOnce() -> Input) -> Turn {
        let turn = self.turn();
        self.note(now, input);
        turn
    }

    #[inline(always)]
    pub fn nic_input(&self, now: Nanos, input: impl FnOnce() -> NicInput) -> Turn {
        self.input(now, || Input::Nic(self.nic, input()))
    }

    /// Gets what guest memory has given. A replay has no guest, and replaces it.
    #[inline(always)]
    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        if let Some(deck) = &self.deck {
            deck.read(address, bytes);
        }
    }

    #[inline(always)]
    pub fn output(&self, output: impl FnOnce() -> Output) {
        if let Some(deck) = &self.deck {
            deck.output(output);
        }
    }

    /// In a replay: fails unless the input before has done all that the journal says.
    pub fn next_input(&self) -> Result<Option<(Nanos, Input)>> {
        let Some(deck) = &self.deck else { return Ok(None) };
        match &mut *deck.mode.lock() {
            Mode::Replaying(reader) => match reader.next_entry()? {
                Some(Entry::Input { now, input }) => Ok(Some((now, input))),
                None => Ok(None),
                left => bail!(Difference::new(left, None)),
            },
            other => other.stop().map(|()| None),
        }
    }

    /// Completes a recording, and fails if that is not whole.
    pub fn finish(&self) -> Result<()> {
        let _turn = self.turn();
        self.deck.as_ref().map_or(Ok(()), |deck| deck.mode.lock().stop())
    }
}

impl Deck {
    #[cold]
    fn note(&self, now: Nanos, input: impl FnOnce() -> Input) {
        let mode = &mut *self.mode.lock();
        if let Mode::Recording(writer) = mode {
            let written = writer.add(&Entry::Input { now, input: input() });
            mode.stop_unless_written(written);
        }
    }

    #[cold]
    fn read(&self, address: u64, bytes: &mut [u8]) {
        let entry = Entry::Read { address, bytes: bytes.to_vec().into() };
        let is_alike = |recorded: &Entry| match recorded {
            Entry::Read { address: at, bytes: held }
                if (*at, held.len()) == (address, bytes.len()) =>
            {
                bytes.copy_from_slice(held);
                true
            }
            _ => false,
        };
        self.mode.lock().follow(&entry, is_alike);
    }

    #[cold]
    fn output(&self, output: impl FnOnce() -> Output) {
        let entry = Entry::Output(output());
        self.mode.lock().follow(&entry, |recorded| *recorded == entry);
    }
}

impl Mode {
    fn follow(&mut self, entry: &Entry, is_alike: impl FnOnce(&Entry) -> bool) {
        match self {
            Self::Recording(writer) => {
                let written = writer.add(entry);
                self.stop_unless_written(written);
            }
            Self::Replaying(reader) => match reader.next_entry() {
                Err(cause) => *self = Self::Stopped(Err(cause)),
                Ok(recorded) => {
                    if !recorded.as_ref().is_some_and(is_alike) {
                        *self = Self::Stopped(Err(Difference::new(recorded, Some(entry)).into()));
                    }
                }
            },
            Self::Stopped(_) => {}
        }
    }

    fn stop_unless_written(&mut self, written: io::Result<()>) {
        if let Err(cause) = written {
            log::error!("cannot write the journal, so it ends here: {cause}");
            *self = Self::Stopped(Err(cause.into()));
        }
    }

    fn stop(&mut self) -> Result<()> {
        match mem::replace(self, Self::Stopped(Ok(()))) {
            Self::Recording(writer) => Ok(writer.finish()?),
            Self::Replaying(_) => Ok(()),
            Self::Stopped(outcome) => outcome,
        }
    }
}

impl Difference {
    fn new(recorded: Option<Entry>, replayed: Option<&Entry>) -> Self {
        let tell = |entry: Option<&Entry>| entry.map_or("nothing more".into(), Entry::to_string);
        Self { recorded: tell(recorded.as_ref()), replayed: tell(replayed) }
    }
}
