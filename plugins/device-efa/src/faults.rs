//! What fault rules can name in this device.

use firmware::bail;
use firmware::error::{Refusal::*, Result};
use firmware::fault::{Raised, RequestKind, Tampering, Target};
use wasmnic_plugin::device::Host;

use crate::base::{limits, status};
use crate::commands;

pub struct FaultTarget;

impl Target for FaultTarget {
    const COMMAND_STATUSES: &[(&str, u8)] = status::NAMED;
    const REQUESTS: &[(&str, RequestKind)] =
        &[("send", RequestKind::Send), ("write", RequestKind::Write), ("read", RequestKind::Read)];
    const VECTORS: u16 = limits::VECTORS;

    fn commands() -> impl Iterator<Item = (u32, &'static str)> {
        commands::names().map(|(opcode, name)| (opcode.into(), name))
    }

    fn can_tamper(tampering: Tampering) -> bool {
        matches!(tampering, Tampering::Fail { .. } | Tampering::Delay(_) | Tampering::Late(_))
    }

    fn has_event(_: Raised) -> bool {
        false
    }

    fn raise(&mut self, _: &mut dyn Host, event: Raised, _: u32) -> Result {
        bail!(BadParameter, "efa has no event {event:?}")
    }
}
