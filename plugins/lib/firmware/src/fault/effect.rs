//! What a rule can do.

use wasmnic_plugin::types::{Alarm, Instant, Status};
use wasmnic_spec::Span;

#[derive(Clone, Copy)]
pub enum Effect {
    Command(Tampering),
    FailRequest(Status),
    SetCompletion(Edit),
    /// With no number, it is for the queue pair of the request.
    Event(Raised, Option<u32>),
    LoseInterrupt,
    End(Ending),
}

/// What happens to one command.
#[derive(Clone, Copy, Debug)]
pub enum Tampering {
    Fail {
        status: u8,
        syndrome: u32,
    },
    /// It runs later. With `Instant::MAX` it hangs.
    Delay(Instant),
    /// It runs at once, and its answer comes later.
    Late(Instant),
    SetReply(Edit),
    /// What it makes gets the number that was freed last.
    ReuseNumber,
    /// An event for its object follows its answer.
    Follow(Raised),
}

#[derive(Clone, Copy, Debug)]
pub struct Edit {
    pub(super) field: Span,
    pub(super) value: u64,
}

/// An event that has no cause but a rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Raised {
    Qp(Alarm),
    CqError,
    SrqLimit,
    RqFatal,
    DctDrained,
    Port {
        up: bool,
    },
    /// Its number is a syndrome.
    Health,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Crash,
    Vanish,
}

impl Edit {
    pub fn apply(self, bytes: &mut [u8]) {
        if self.field.offset + self.field.width <= bytes.len() * 8 {
            self.field.set(bytes, self.value.into());
        }
    }
}
