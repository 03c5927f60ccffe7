//! What fault rules can name in this device, and how their events reach the driver.

use firmware::error::Result;
use firmware::fault::{Fact, Raised, RequestKind, Tampering, Target};
use mlx5_layout::{access_register_in, cqe64, object};
use wasmnic_plugin::device::Host;
use wasmnic_spec::Layout;

use super::dispatch;
use super::state::Function;
use crate::base::command::Command;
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
    const COMPLETION: Option<Layout> = Some(cqe64::LAYOUT);

    fn commands() -> impl Iterator<Item = (u32, &'static str)> {
        dispatch::commands().map(|(opcode, name)| (opcode.into(), name))
    }

    fn has_fact(opcode: u32, fact: Fact) -> bool {
        let holder = match fact {
            Fact::Modifier | Fact::Context => return true,
            Fact::Register => access_register_in::LAYOUT,
            Fact::Object => object::LAYOUT,
        };
        dispatch::row(opcode as u16)
            .is_some_and(|row| row.input.iter().any(|it| it.name == holder.name))
    }

    fn reply(opcode: u32) -> Option<Layout> {
        dispatch::row(opcode as u16).map(|row| row.output)
    }

    fn can_tamper(_: Tampering) -> bool {
        true
    }

    fn has_event(_: Raised) -> bool {
        true
    }

    fn raise(&mut self, host: &mut dyn Host, event: Raised, number: u32) -> Result {
        if event == Raised::Health {
            self.health_syndrome = number as u8;
        }
        events::raise(&mut self.queues, &mut self.cqs, &mut self.eqs, host, event, number)
    }
}

impl Function {
    pub fn health_syndrome(&self) -> u8 {
        self.health_syndrome
    }

    /// Has new objects take the numbers that were freed last, or stop that.
    pub fn set_hasty(&self, is_hasty: bool) {
        self.tables().iter().for_each(|table| table.set_hasty(is_hasty));
    }
}

/// The command has not been checked yet, and may be too short.
pub fn fact_of(command: &Command, fact: Fact) -> Option<u32> {
    let holds =
        |size| command.input.len() >= size && Function::has_fact(command.opcode().into(), fact);
    match fact {
        Fact::Modifier => Some(command.op_mod().into()),
        Fact::Context => Some(if command.uid().is_user() { command.uid().0 } else { 0 }),
        Fact::Register => holds(access_register_in::SIZE)
            .then(|| access_register_in::REGISTER_ID.get(&command.input).into()),
        Fact::Object => holds(object::SIZE).then(|| object::NUMBER.get(&command.input)),
    }
}

/// The object that a command has made or named, if it has succeeded.
pub fn subject_of(command: &Command) -> Option<u32> {
    let has_made = dispatch::row(command.opcode())?.output.name == object::LAYOUT.name;
    let made = || object::NUMBER.get(&command.output);
    command.has_succeeded().then(|| has_made.then(made).or(fact_of(command, Fact::Object)))?
}
