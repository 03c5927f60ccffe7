//! The queue of commands, and that of their completions.

use efa_layout::{acq_common_desc, aq_common_desc};
use firmware::error::Result;
use firmware::fault::Tampering;
use firmware::producer::{Phase, Producer};
use firmware::timer::AT_ONCE;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Instant;

use crate::base::limits;
use crate::base::queue_shape::QueueShape;
use crate::commands::{self, Command};
use crate::objects::Function;
use crate::objects::work_ring::WorkRing;

const NAME: &str = "the admin queue";
const PHASE: Phase = Phase::new(acq_common_desc::PHASE, true);

#[derive(Default)]
pub struct AdminQueue {
    commands: WorkRing<{ aq_common_desc::SIZE }>,
    /// With its vector.
    completions: Option<(Producer, u16)>,
    /// By fault rules, each with its time. Later commands overtake them.
    delayed: Vec<(Instant, Held)>,
}

enum Held {
    Unrun(Command),
    Unanswered(Command),
}

impl AdminQueue {
    pub fn place_commands(&mut self, shape: QueueShape) -> Result {
        self.commands = WorkRing::new(shape, limits::ADMIN_ENTRIES)?;
        Ok(())
    }

    pub fn place_completions(&mut self, shape: QueueShape, vector: u16) -> Result {
        let ring = shape.producer(&[acq_common_desc::SIZE], limits::ADMIN_ENTRIES, PHASE)?;
        self.completions = Some((ring, vector));
        Ok(())
    }

    pub fn ring_doorbell(&mut self, host: &mut dyn Host, count: u32) {
        // After a crash the driver does not know that its queues are gone.
        if self.commands.capacity() == 0 {
            return log::warn!("ignored a command: {NAME} is not set up");
        }
        self.commands.ring_doorbell(host, count, NAME);
    }

    pub fn deadline(&self) -> Option<Instant> {
        let delayed =
            || self.delayed.iter().map(|it| it.0).filter(|&due| due != Instant::MAX).min();
        self.can_fetch().then_some(AT_ONCE).or_else(delayed)
    }

    fn can_fetch(&self) -> bool {
        self.commands.waiting() > 0 && self.delayed.len() < limits::ADMIN_ENTRIES as usize
    }

    /// Runs one command at most, as one can take long. Returns the vector that is due.
    pub fn work(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        tamper: impl FnOnce(&mut dyn Host, u8) -> Option<Tampering>,
    ) -> Option<u16> {
        let now = host.now();
        let (mut command, tampering) = match self.delayed.iter().position(|(due, _)| *due <= now) {
            Some(position) => match self.delayed.remove(position).1 {
                Held::Unrun(command) => (command, None),
                Held::Unanswered(command) => return self.complete(host, command),
            },
            None => {
                let command = self.fetch(host)?;
                let tampering = tamper(host, command.opcode());
                (command, tampering)
            }
        };
        match tampering {
            Some(Tampering::Fail { status, .. }) => command.fail(status),
            Some(Tampering::Delay(delay)) => {
                self.delayed.push((now.saturating_add(delay), Held::Unrun(command)));
                return None;
            }
            _ => commands::run(function, host, &mut command),
        }
        if let Some(Tampering::Late(delay)) = tampering {
            self.delayed.push((now.saturating_add(delay), Held::Unanswered(command)));
            return None;
        }
        self.complete(host, command)
    }

    fn fetch(&mut self, host: &mut dyn Host) -> Option<Command> {
        let input = self.can_fetch().then(|| self.commands.peek(host, 1, NAME))?.try_into().ok()?;
        self.commands.consume(1);
        Some(Command::new(input))
    }

    fn complete(&mut self, host: &mut dyn Host, mut command: Command) -> Option<u16> {
        if host.is_tracing() {
            host.trace(&commands::describe(&command));
        }
        let Command { input, output } = &mut command;
        acq_common_desc::COMMAND.set(output, aq_common_desc::COMMAND_ID.get(input));
        acq_common_desc::SQ_HEAD_INDX.set(output, self.commands.consumed());
        let Some((ring, vector)) = &mut self.completions else {
            host.report(Rule::IllegalState, &format!("{NAME} has no completion queue"));
            return None;
        };
        if !ring.push(host, output) {
            host.report(Rule::UnmappedDma, &format!("the completions of {NAME} are not mapped"));
        }
        Some(*vector)
    }
}
