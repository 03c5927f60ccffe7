//! The mailbox, which holds one of RoCE's commands at a time.

use firmware::error::{Refusal::*, Result};
use firmware::fault::{Fact, Faults, Tampering};
use firmware::timer::AT_ONCE;
use firmware::{checker, ensure};
use hns_layout::mbox_status;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::{Instant, Progress};

use super::trace;
use crate::base::number::Qpn;
use crate::function::{Function, IN_MAILBOX};
use crate::roce::commands::letter::Letter;
use crate::roce::commands::mailbox::{self, Remaining};

const FAILURE: u8 = 0;
const SUCCESS: u8 = 1;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Posted,
    /// By a fault.
    Delayed(Instant),
    Running(Remaining),
}

#[derive(Default)]
pub struct Mailbox {
    current: Option<(Letter, Stage)>,
    /// Of the last command.
    status: u8,
}

impl Mailbox {
    pub fn post(&mut self, data: &[u8]) -> Result {
        ensure!(self.current.is_none(), BadSystemState, "the mailbox is still in use");
        self.current = Some((Letter::new(data), Stage::Posted));
        Ok(())
    }

    pub fn describe(&self, data: &mut [u8]) {
        mbox_status::HW_RUN.set(data, self.current.is_some());
        mbox_status::COMPLETE.set(data, self.status);
    }

    /// When [`Self::step`] is due.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        match self.current.as_ref()?.1 {
            Stage::Delayed(Instant::MAX) | Stage::Running(Remaining::Progress(_)) => None,
            Stage::Delayed(due) => Some(due),
            _ => Some(AT_ONCE),
        }
    }

    pub fn step(&mut self, function: &mut Function, faults: &Faults, host: &mut dyn Host) {
        let is_due =
            self.deadline().is_some_and(|due| due <= host.now()) && !function.roce.is_clearing();
        let Some((mut letter, stage)) = self.current.take_if(|_| is_due) else { return };
        let opcode = IN_MAILBOX | u32::from(letter.opcode());
        let facts = |fact| (fact == Fact::Object).then(|| letter.object());
        let tampering =
            (stage == Stage::Posted).then(|| faults.on_command(function, host, opcode, facts));
        let outcome = match (tampering.flatten(), stage) {
            (Some(Tampering::Fail { .. }), _) => {
                return self.finish(function, host, &letter, FAILURE);
            }
            (Some(Tampering::Delay(time)), _) => {
                self.current = Some((letter, Stage::Delayed(host.now().saturating_add(time))));
                return;
            }
            (_, Stage::Running(_)) => mailbox::go_on(&mut function.roce, host),
            _ => mailbox::execute(&function.config, &mut function.roce, host, &mut letter),
        };
        self.follow(function, host, letter, outcome);
    }

    pub fn progress(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        qpn: Qpn,
        progress: Progress,
    ) {
        let awaits_it =
            |(_, stage): &mut (_, Stage)| *stage == Stage::Running(Remaining::Progress(qpn));
        let Some((mut letter, _)) = self.current.take_if(awaits_it) else { return };
        let outcome = mailbox::describe_qp(&function.roce, host, &mut letter, progress);
        self.follow(function, host, letter, outcome.map(|()| Remaining::Nothing));
    }

    fn follow(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        letter: Letter,
        outcome: Result<Remaining>,
    ) {
        match outcome {
            Ok(Remaining::Nothing) => self.finish(function, host, &letter, SUCCESS),
            Ok(remaining) => self.current = Some((letter, Stage::Running(remaining))),
            Err(mut error) => {
                error.cause =
                    format!("{}: {}", trace::name(letter.row(), letter.opcode()), error.cause);
                checker::refuse(host, &error, "by mailbox");
                self.finish(function, host, &letter, FAILURE);
            }
        }
    }

    fn finish(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        letter: &Letter,
        status: u8,
    ) {
        if host.is_tracing() {
            host.trace(&trace::of_letter(letter, status == SUCCESS));
        }
        self.status = status;
        if let Some(token) = letter.token() {
            function.roce.announce_answer(host, token, status);
        }
    }
}
