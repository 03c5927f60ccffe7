//! What a device tells the rules about itself.

use wasmnic_plugin::device::{Host, Operation};
use wasmnic_plugin::types::{Alarm, Message};

use crate::error::Result;

pub trait Target {
    /// By their names in a rule. The first is the default.
    const COMMAND_STATUSES: &[(&str, u8)];
    /// Whether a command's answer has room for the key `syndrome`.
    const HAS_SYNDROME: bool = false;
    /// By their names in a rule.
    const REQUESTS: &[(&str, RequestKind)];
    const VECTORS: u16;

    /// The number and the name of each.
    fn commands() -> impl Iterator<Item = (u32, &'static str)>;

    fn has_event(_: Raised) -> bool {
        true
    }

    /// The object with that number also gets into the state that the event speaks of.
    fn raise(&mut self, host: &mut dyn Host, event: Raised, number: u32) -> Result;
}

/// An event that has no cause but a rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Raised {
    Qp(Alarm),
    CqError,
    SrqLimit,
    Port { up: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestKind {
    Send,
    Write,
    Read,
    Atomic,
    Frame,
    /// It changes a key.
    Local,
}

impl RequestKind {
    pub(super) fn of(operation: &Operation) -> Option<Self> {
        Some(match operation {
            Operation::Message(Message::Send(_)) => Self::Send,
            Operation::Message(Message::Write(_)) => Self::Write,
            Operation::Message(Message::Read(_)) => Self::Read,
            Operation::Message(Message::Atomic(_)) => Self::Atomic,
            Operation::Frame(_) => Self::Frame,
            Operation::Local(_) => Self::Local,
            Operation::Nothing | Operation::Malformed(_) => return None,
        })
    }
}
