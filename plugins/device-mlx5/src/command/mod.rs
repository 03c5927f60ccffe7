//! The command queue: 32 slots in one page of guest memory.

mod dispatch;
mod mailbox;
mod trace;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::{Instant, Progress};
use wasmnic_spec::Region;

pub use self::dispatch::commands;
use self::mailbox::Undeliverable;
use crate::bar::PAGE_SIZE;
use crate::error;
use crate::fault::{Faults, Tampering};
use crate::layout::{cmd_layout, command_in, command_out, object};
use crate::nic::Nic;
use crate::number::{Number, Qpn, Uid};
use crate::queue::eq::Event;
use crate::rdma::qp;
use crate::table::{Holds, Table};

pub const LOG_SLOTS: u8 = 5;
pub const LOG_SLOT_SIZE: u8 = cmd_layout::SIZE.ilog2() as u8;

/// What a handler works on. Both buffers are at least as long as its row in the table says.
pub struct Command {
    pub input: Vec<u8>,
    /// Starts as zeros.
    pub output: Vec<u8>,
    /// Holds the answer back until the transport has reported this queue pair's progress.
    pub awaits: Option<Qpn>,
    /// What the object in the making depends on.
    pub holds: Holds,
}

impl Command {
    pub fn opcode(&self) -> u16 {
        command_in::OPCODE.get(&self.input)
    }

    pub fn uid(&self) -> Uid {
        Uid(command_in::UID.get(&self.input).into())
    }

    /// For a new object that depends on others.
    pub fn created_in<N: Number, T>(
        &mut self,
        table: &mut Table<N, T>,
        number: N,
    ) -> error::Result {
        table.keep(number, &mut self.holds).map(|number| self.created(number))
    }

    /// The same, for one whose queries start from the context in this part of the input.
    pub fn created_with<N: Number, T, const START: usize, const LENGTH: usize>(
        &mut self,
        table: &mut Table<N, T>,
        number: N,
        context: Region<START, LENGTH>,
    ) -> error::Result {
        table.keep_context(number, context.of(&self.input))?;
        self.created_in(table, number)
    }

    fn fail(&mut self, status: u8, syndrome: u32) {
        self.output.fill(0);
        command_out::STATUS.set(&mut self.output, status);
        command_out::SYNDROME.set(&mut self.output, syndrome);
    }

    pub fn op_mod(&self) -> u16 {
        command_in::OP_MOD.get(&self.input)
    }

    /// The object that the command is about.
    pub fn object<N: Number>(&self) -> N {
        object::NUMBER.get(&self.input).into()
    }

    pub fn created(&mut self, number: impl Number) {
        object::NUMBER.set(&mut self.output, number.into());
    }
}

#[derive(Default)]
pub struct CommandQueue {
    /// The queue's bus address, in pages.
    pub page: u64,
    waiting: Vec<(Slot, Command)>,
    /// Held up by a fault, and not yet run.
    delayed: Vec<(Instant, Slot, Command)>,
    /// Serves as the syndrome, which pairs a line in the guest's log with one in the host's.
    refusals: u32,
}

struct Slot {
    index: u32,
    address: u64,
    descriptor: Vec<u8>,
    /// Drivers poll for the commands that create and destroy the command EQ, and an event for a
    /// slot that they have since freed crashes them.
    had_eq: bool,
}

impl CommandQueue {
    pub fn at(page: u64) -> Self {
        Self { page, ..Self::default() }
    }

    pub fn ring(&mut self, nic: &mut Nic, host: &mut dyn Host, faults: &Faults, slots: u32) {
        for index in (0..1 << LOG_SLOTS).filter(|index| slots & 1 << index != 0) {
            let waiting = self.waiting.iter().map(|(slot, _)| slot);
            if waiting
                .chain(self.delayed.iter().map(|(_, slot, _)| slot))
                .all(|it| it.index != index)
            {
                self.accept(nic, host, faults, index);
            }
        }
        self.release_orphans(nic, host);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.delayed.iter().map(|(due, ..)| *due).filter(|&due| due < Instant::MAX).min()
    }

    pub fn run_delayed(&mut self, nic: &mut Nic, host: &mut dyn Host) {
        let now = host.now();
        for (_, slot, command) in Vec::from_iter(self.delayed.extract_if(.., |it| it.0 <= now)) {
            self.run(nic, host, slot, command);
        }
        self.release_orphans(nic, host);
    }

    fn release_orphans(&mut self, nic: &mut Nic, host: &mut dyn Host) {
        let destroyed =
            |command: &Command| command.awaits.is_some_and(|qp| nic.qps.get(qp).is_err());
        let orphans: Vec<_> = self.waiting.extract_if(.., |(_, it)| destroyed(it)).collect();
        for (slot, command) in orphans {
            slot.answer(nic, host, &command);
        }
    }

    pub fn resume(&mut self, nic: &mut Nic, host: &mut dyn Host, qpn: Qpn, progress: Progress) {
        for (slot, mut command) in self.waiting.extract_if(.., |(_, it)| it.awaits == Some(qpn)) {
            qp::add_progress(&mut command.output, progress);
            slot.answer(nic, host, &command);
        }
    }

    fn accept(&mut self, nic: &mut Nic, host: &mut dyn Host, faults: &Faults, index: u32) {
        let address = self.page * PAGE_SIZE + u64::from(index << LOG_SLOT_SIZE);
        let Some(descriptor) = host.read(address, cmd_layout::SIZE as u32) else {
            let message =
                format!("the command queue at {address:#x} is not in shared guest memory");
            return host.report(Rule::UnmappedDma, &message);
        };
        if !cmd_layout::OWN.get(&descriptor) {
            let message =
                format!("a doorbell rang for command slot {index}, which holds no command");
            return host.report(Rule::MalformedRequest, &message);
        }
        let had_eq = nic.eqs.is_wanted(Event::Commands { slots: 0 });
        let slot = Slot { index, address, descriptor, had_eq };
        let mut command = match mailbox::read(host, &slot.descriptor) {
            Ok(command) => command,
            Err(fault) => return slot.finish(nic, host, Err(fault)),
        };
        match faults.on_command(nic, host, command.opcode()) {
            None => self.run(nic, host, slot, command),
            Some(Tampering::Delay(time)) => {
                self.delayed.push((host.now().saturating_add(time), slot, command));
            }
            Some(Tampering::Fail { status, syndrome }) => {
                command.fail(status, syndrome);
                slot.answer(nic, host, &command);
            }
        }
    }

    fn run(&mut self, nic: &mut Nic, host: &mut dyn Host, slot: Slot, mut command: Command) {
        if let Err(error) = dispatch::execute(nic, host, &mut command) {
            self.refusals = self.refusals.wrapping_add(1);
            let (status, syndrome) = (error.status, self.refusals);
            let message = format!("{} ({status:?}, syndrome {syndrome:#x})", error.cause);
            match status.rule().filter(|_| !error.is_excused) {
                Some(rule) => host.report(rule, &message),
                None => log::warn!("{message}"),
            }
            command.fail(status as u8, syndrome);
        } else if command.awaits.is_some() {
            command.input.truncate(command_in::SIZE);
            return self.waiting.push((slot, command));
        }
        slot.answer(nic, host, &command);
    }
}

impl Slot {
    fn answer(self, nic: &mut Nic, host: &mut dyn Host, command: &Command) {
        if host.is_tracing() {
            host.trace(&trace::describe(command));
        }
        self.finish(nic, host, Ok(&command.output));
    }

    fn finish(mut self, nic: &mut Nic, host: &mut dyn Host, output: Result<&[u8], Undeliverable>) {
        let delivery = output.and_then(|output| mailbox::write(host, &mut self.descriptor, output));
        if let Err(fault) = delivery {
            let rule = match fault {
                Undeliverable::InputPointer | Undeliverable::OutputPointer => Rule::UnmappedDma,
                _ => Rule::MalformedRequest,
            };
            host.report(rule, &format!("the command in slot {} has a bad {fault:?}", self.index));
        }
        cmd_layout::STATUS.set(&mut self.descriptor, delivery.map_or_else(|it| it as u8, |()| 0));
        cmd_layout::OWN.set(&mut self.descriptor, false);
        let (size, owner) = (cmd_layout::SIZE as u32, cmd_layout::OWN.byte_offset() as u32);
        host.publish(self.address, &self.descriptor, size, owner);
        if self.had_eq {
            nic.eqs.broadcast(host, Event::Commands { slots: 1 << self.index });
        }
    }
}
