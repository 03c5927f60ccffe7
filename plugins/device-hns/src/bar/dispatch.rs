//! Runs the next command of a ring.

use firmware::checker;
use firmware::error::Result;
use firmware::fault::{Faults, Tampering};
use hns_layout::ethernet_opcode::CFG_RST_TRIGGER;
use hns_layout::reset_cmd;
use hns_layout::roce_opcode::{self, FUNC_CLEAR, POST_MB, QUERY_MB_ST};
use wasmnic_plugin::device::Host;

use super::command_ring::CommandRing;
use super::mailbox::Mailbox;
use super::trace;
use crate::base::command::{Command, is_carrier, status_of};
use crate::function::Function;
use crate::{ethernet, roce};

pub fn step(
    ring: &mut CommandRing,
    mailbox: &mut Mailbox,
    function: &mut Function,
    faults: &Faults,
    host: &mut dyn Host,
) {
    let Some((mut command, was_held)) = ring.next(host) else { return };
    let is_carrier = is_carrier(command.opcode());
    let tampering = (!was_held && !is_carrier)
        .then(|| faults.on_command(function, host, command.opcode().into(), |_| None));
    let status = match tampering.flatten() {
        Some(Tampering::Delay(time)) => return ring.hold_until(host.now().saturating_add(time)),
        Some(Tampering::Fail { status, .. }) => status,
        _ => execute(mailbox, function, host, &mut command).map_or_else(
            |mut error| {
                let status = status_of(error.status);
                error.cause =
                    format!("{}: {}", trace::name(command.row(), command.opcode()), error.cause);
                checker::refuse(host, &error, format_args!("status {status}"));
                status
            },
            |()| 0,
        ),
    };
    command.set_status(status);
    if !is_carrier && host.is_tracing() {
        host.trace(&trace::of_command(&command, status));
    }
    ring.answer(host, &command);
}

fn execute(
    mailbox: &mut Mailbox,
    function: &mut Function,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    match command.opcode() {
        POST_MB => mailbox.post(command.data())?,
        QUERY_MB_ST => mailbox.describe(command.cleared().data()),
        _ if command.row().is_some_and(|row| row.is_ignored) => {}
        CFG_RST_TRIGGER if reset_cmd::RESET_FUNC.get(command.data()) => {
            *mailbox = Mailbox::default();
            function.ethernet.reset(host);
            function.roce.clear(host);
        }
        opcode if roce_opcode::ALL.iter().any(|row| row.number == opcode) => {
            if opcode == FUNC_CLEAR && !command.is_read() {
                *mailbox = Mailbox::default();
            }
            roce::commands::plain::execute(&function.config, &mut function.roce, host, command)?;
        }
        _ => ethernet::commands::execute(&function.config, &mut function.ethernet, host, command)?,
    }
    Ok(())
}
