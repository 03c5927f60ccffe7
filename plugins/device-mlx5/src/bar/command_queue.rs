//! The command queue: 32 slots in one page of guest memory.
//!
//! A call runs at most one command, or a step of a long one. Drivers ring for one at a time.

use std::collections::VecDeque;

use firmware::checker;
use firmware::error::Error;
use firmware::fault::{Faults, Tampering, Target};
use firmware::timer::AT_ONCE;
use mlx5_layout::cmd_layout;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::{Instant, Progress};

use super::mailbox::{Reader, Undeliverable};
use super::{mailbox, trace};
use crate::base::command::Command;
use crate::base::limits::PAGE_SIZE;
use crate::base::number::Qpn;
use crate::base::status;
use crate::commands::rdma::qp;
use crate::function::state::Function;
use crate::function::{dispatch, faults};

pub const LOG_SLOTS: u8 = 5;
pub const LOG_SLOT_SIZE: u8 = cmd_layout::SIZE.ilog2() as u8;

#[derive(Default)]
pub struct CommandQueue {
    /// The queue's bus address, in pages.
    page: u64,
    /// Slots that have not been read yet, in the order of their doorbells.
    rung: VecDeque<u32>,
    reading: Option<(Slot, Reader)>,
    /// Have run, and wait for a queue pair's progress or for the function's work.
    waiting: Vec<(Slot, Command)>,
    /// Held up by a fault: before they run, or before their answer.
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
    tampering: Option<Tampering>,
}

impl CommandQueue {
    pub fn at(page: u64) -> Self {
        Self { page, ..Self::default() }
    }

    /// 0 while there is no queue.
    pub fn page(&self) -> u64 {
        self.page
    }

    pub fn ring(
        &mut self,
        function: &mut Function,
        faults: &Faults,
        host: &mut dyn Host,
        slots: u32,
    ) {
        for index in (0..1 << LOG_SLOTS).filter(|index| slots & 1 << index != 0) {
            if !self.has(index) {
                self.rung.push_back(index);
            }
        }
        self.step(function, faults, host);
    }

    fn has(&self, index: u32) -> bool {
        self.rung.contains(&index)
            || self.reading.iter().any(|(slot, _)| slot.index == index)
            || self.waiting.iter().any(|(slot, _)| slot.index == index)
            || self.delayed.iter().any(|(_, slot, _)| slot.index == index)
    }

    /// When [`Self::step`] is due.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        let delayed = self.delayed.iter().map(|(due, ..)| *due).filter(|&due| due < Instant::MAX);
        if self.rung.is_empty() && self.reading.is_none() { delayed.min() } else { Some(AT_ONCE) }
    }

    /// Does one piece of work, and gives the answers that have nothing more to wait for.
    pub fn step(&mut self, function: &mut Function, faults: &Faults, host: &mut dyn Host) {
        let now = host.now();
        if function.is_busy() {
            if let Err(error) = function.go_on(host)
                && let Some((_, command)) =
                    self.waiting.iter_mut().find(|(_, it)| it.awaits().is_none())
            {
                refuse(&mut self.refusals, host, command, error);
            }
        } else if let Some(position) = self.delayed.iter().position(|(due, ..)| *due <= now) {
            let (_, slot, command) = self.delayed.remove(position);
            match slot.tampering {
                Some(Tampering::Late(_)) => slot.answer(function, host, &command),
                _ => self.run(function, host, slot, command),
            }
        } else if let Some((slot, reader)) =
            self.reading.take().or_else(|| self.next(function, host))
        {
            self.read(function, faults, host, slot, reader);
        }
        let is_over = |command: &Command| match command.awaits() {
            Some(qpn) => !function.has_sender(qpn),
            None => !function.is_busy(),
        };
        for (slot, command) in Vec::from_iter(self.waiting.extract_if(.., |(_, it)| is_over(it))) {
            self.conclude(function, host, slot, command);
        }
    }

    pub fn resume(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        qpn: Qpn,
        progress: Progress,
    ) {
        let resumed = self.waiting.extract_if(.., |(_, it)| it.awaits() == Some(qpn));
        for (slot, mut command) in Vec::from_iter(resumed) {
            qp::add_progress(&mut command.output, progress);
            self.conclude(function, host, slot, command);
        }
    }

    /// Opens the slot that rang first, unless it is broken.
    fn next(&mut self, function: &mut Function, host: &mut dyn Host) -> Option<(Slot, Reader)> {
        let index = self.rung.pop_front()?;
        let address = self.page * PAGE_SIZE + u64::from(index << LOG_SLOT_SIZE);
        let Some(descriptor) = host.read(address, cmd_layout::SIZE as u32) else {
            let message =
                format!("the command queue at {address:#x} is not in shared guest memory");
            host.report(Rule::UnmappedDma, &message);
            return None;
        };
        if !cmd_layout::OWN.get(&descriptor) {
            let message =
                format!("a doorbell rang for command slot {index}, which holds no command");
            host.report(Rule::MalformedRequest, &message);
            return None;
        }
        let had_eq = function.has_command_eq();
        let slot = Slot { index, address, descriptor, had_eq, tampering: None };
        match Reader::new(&slot.descriptor) {
            Ok(reader) => Some((slot, reader)),
            Err(fault) => {
                slot.finish(function, host, Err(fault));
                None
            }
        }
    }

    fn read(
        &mut self,
        function: &mut Function,
        faults: &Faults,
        host: &mut dyn Host,
        mut slot: Slot,
        mut reader: Reader,
    ) {
        let mut command = match reader.go_on(host) {
            Ok(Some(command)) => command,
            Ok(None) => {
                self.reading = Some((slot, reader));
                return;
            }
            Err(fault) => return slot.finish(function, host, Err(fault)),
        };
        let facts = |fact| faults::fact_of(&command, fact);
        slot.tampering = faults.on_command(function, host, command.opcode().into(), facts);
        match slot.tampering {
            Some(Tampering::Delay(time)) => {
                self.delayed.push((host.now().saturating_add(time), slot, command));
            }
            Some(Tampering::Fail { status, syndrome }) => {
                command.fail(status, syndrome);
                slot.answer(function, host, &command);
            }
            _ => self.run(function, host, slot, command),
        }
    }

    fn run(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        slot: Slot,
        mut command: Command,
    ) {
        function.set_hasty(matches!(slot.tampering, Some(Tampering::ReuseNumber)));
        if let Err(error) = dispatch::execute(function, host, &mut command) {
            refuse(&mut self.refusals, host, &mut command, error);
        } else if command.awaits().is_some() || function.is_busy() {
            command.drop_input();
            return self.waiting.push((slot, command));
        }
        self.conclude(function, host, slot, command);
    }

    /// Answers a command that has run, as its fault has it.
    fn conclude(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        slot: Slot,
        mut command: Command,
    ) {
        let tampering = slot.tampering;
        match tampering {
            Some(Tampering::Late(time)) => {
                command.drop_input();
                return self.delayed.push((host.now().saturating_add(time), slot, command));
            }
            Some(Tampering::SetReply(edit)) if command.has_succeeded() => {
                edit.apply(&mut command.output)
            }
            _ => {}
        }
        slot.answer(function, host, &command);
        if let Some(Tampering::Follow(event)) = tampering
            && let Some(Err(error)) =
                faults::subject_of(&command).map(|it| function.raise(host, event, it))
        {
            log::warn!("a fault raises no event: {}", error.cause);
        }
    }
}

fn refuse(refusals: &mut u32, host: &mut dyn Host, command: &mut Command, error: Error) {
    *refusals = refusals.wrapping_add(1);
    checker::refuse(host, &error, format_args!("syndrome {refusals:#x}"));
    command.fail(status::of(error.status), *refusals);
}

impl Slot {
    fn answer(self, function: &mut Function, host: &mut dyn Host, command: &Command) {
        if host.is_tracing() {
            host.trace(&trace::describe(command));
        }
        self.finish(function, host, Ok(&command.output));
    }

    fn finish(
        mut self,
        function: &mut Function,
        host: &mut dyn Host,
        output: Result<&[u8], Undeliverable>,
    ) {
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
            function.announce_answer(host, self.index);
        }
    }
}
