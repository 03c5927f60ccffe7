//! The command queue: 32 slots in one page of guest memory.

mod dispatch;
mod mailbox;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Progress;

pub use self::dispatch::commands;
use self::mailbox::Undeliverable;
use crate::bar::PAGE_SIZE;
use crate::layout::{cmd_layout, command_in, command_out, object};
use crate::nic::Nic;
use crate::number::{Number, Qpn};
use crate::queue::eq::Event;
use crate::rdma::qp;

pub const LOG_SLOTS: u8 = 5;
pub const LOG_SLOT_SIZE: u8 = cmd_layout::SIZE.ilog2() as u8;

/// What a handler works on. Both buffers are at least as long as its row in the table says.
pub struct Command {
    pub input: Vec<u8>,
    /// Starts as zeros.
    pub output: Vec<u8>,
    /// Holds the answer back until the transport has reported this queue pair's progress.
    pub awaits: Option<Qpn>,
}

impl Command {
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

    pub fn ring(&mut self, nic: &mut Nic, host: &mut dyn Host, slots: u32) {
        for index in (0..1 << LOG_SLOTS).filter(|index| slots & 1 << index != 0) {
            if self.waiting.iter().all(|(slot, _)| slot.index != index) {
                self.run(nic, host, index);
            }
        }
        let destroyed =
            |command: &Command| command.awaits.is_some_and(|qp| nic.qps.get(qp).is_err());
        let orphans: Vec<_> = self.waiting.extract_if(.., |(_, it)| destroyed(it)).collect();
        for (slot, command) in orphans {
            slot.finish(nic, host, Ok(&command.output));
        }
    }

    pub fn resume(&mut self, nic: &mut Nic, host: &mut dyn Host, qpn: Qpn, progress: Progress) {
        for (slot, mut command) in self.waiting.extract_if(.., |(_, it)| it.awaits == Some(qpn)) {
            qp::add_progress(&mut command.output, progress);
            slot.finish(nic, host, Ok(&command.output));
        }
    }

    fn run(&mut self, nic: &mut Nic, host: &mut dyn Host, index: u32) {
        let address = self.page * PAGE_SIZE + u64::from(index << LOG_SLOT_SIZE);
        let Some(descriptor) = host.read(address, cmd_layout::SIZE as u32) else {
            return log::warn!("the command queue at {address:#x} is not in shared guest memory");
        };
        if !cmd_layout::OWN.get(&descriptor) {
            return log::warn!("a doorbell rang for command slot {index}, which holds no command");
        }
        let slot = Slot { index, address, descriptor, had_eq: nic.eqs.reports_commands() };
        let mut command = match mailbox::read(host, &slot.descriptor) {
            Ok(command) => command,
            Err(fault) => return slot.finish(nic, host, Err(fault)),
        };
        if let Err(error) = dispatch::execute(nic, host, &mut command) {
            self.refusals = self.refusals.wrapping_add(1);
            let (status, syndrome) = (error.status, self.refusals);
            log::warn!("{} ({status:?}, syndrome {syndrome:#x})", error.cause);
            command.output.fill(0);
            command_out::STATUS.set(&mut command.output, status as u8);
            command_out::SYNDROME.set(&mut command.output, syndrome);
        } else if command.awaits.is_some() {
            command.input = Vec::new();
            return self.waiting.push((slot, command));
        }
        slot.finish(nic, host, Ok(&command.output));
    }
}

impl Slot {
    fn finish(mut self, nic: &mut Nic, host: &mut dyn Host, output: Result<&[u8], Undeliverable>) {
        let delivery = output.and_then(|output| mailbox::write(host, &mut self.descriptor, output));
        if let Err(fault) = delivery {
            log::warn!("the command in slot {} is undeliverable: {fault:?}", self.index);
        }
        cmd_layout::STATUS.set(&mut self.descriptor, delivery.map_or_else(|it| it as u8, |()| 0));
        cmd_layout::OWN.set(&mut self.descriptor, false);
        host.publish(self.address, &self.descriptor, cmd_layout::SIZE as u32);
        if self.had_eq {
            nic.eqs.broadcast(host, Event::Commands { slots: 1 << self.index });
        }
    }
}
