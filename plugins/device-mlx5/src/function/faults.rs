//! What fault rules can name in this device, and how their events reach the driver.

use firmware::error::Result;
use firmware::fault::{Raised, RequestKind, Target};
use wasmnic_plugin::device::Host;

use super::dispatch;
use super::state::Function;
use crate::base::{limits, status};
use crate::data::events;

impl Target for Function {
    const COMMAND_STATUSES: &[(&str, u8)] = status::NAMED;
    const HAS_SYNDROME: bool = true;
    const REQUESTS: &[(&str, RequestKind)] = &[
        ("send", RequestKind::Send),
        ("frame", RequestKind::Frame),
        ("write", RequestKind::Write),
        ("read", RequestKind::Read),
        ("atomic", RequestKind::Atomic),
        ("umr", RequestKind::Local),
    ];
    const VECTORS: u16 = 1 << limits::LOG_EQS;

    fn commands() -> impl Iterator<Item = (u32, &'static str)> {
        dispatch::commands().map(|(opcode, name)| (opcode.into(), name))
    }

    fn raise(&mut self, host: &mut dyn Host, event: Raised, number: u32) -> Result {
        events::raise(&mut self.queues, &mut self.cqs, &mut self.eqs, host, event, number)
    }
}
