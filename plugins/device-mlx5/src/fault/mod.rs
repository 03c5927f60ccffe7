//! Faults on demand. The emulator counts each match, and says when a rule's trigger fires.

mod rule;

use wasmnic_plugin::device::{Host, Operation, Requests, Timing};
use wasmnic_plugin::types::{Parameter, QpState, Service};

pub use self::rule::Tampering;
use self::rule::{Effect, Match, Raised};
use crate::error;
use crate::nic::Nic;
use crate::queue::eq::{Event, QpEvent};
use crate::queue::wqe::Tag;
use crate::queue::wqe::opcode::LARGE_SEND;
use crate::rdma::{qp, srq};

#[derive(Default)]
pub struct Faults {
    armed: Vec<(u32, Match, Effect)>,
    /// A crash waits for the call that asked for it to return.
    pub crash_due: bool,
}

impl Faults {
    pub fn add(
        &mut self,
        nic: &mut Nic,
        host: &mut dyn Host,
        id: u32,
        keys: &[Parameter],
        at_once: bool,
    ) -> Result<Timing, String> {
        match rule::parse(keys)? {
            (Match::Nothing, _) if !at_once => {
                return Err("a trigger needs a `command` or a `request` to count".into());
            }
            (Match::Nothing, Effect::Event(event, number)) => {
                raise(nic, host, event, number.unwrap_or(0)).map_err(|error| error.cause)?;
            }
            (Match::Nothing, _) => self.crash_due = true,
            (matching, effect) => {
                self.armed.push((id, matching, effect));
                return Ok(Timing::Armed);
            }
        }
        Ok(Timing::Immediate)
    }

    pub fn remove(&mut self, id: u32) {
        self.armed.retain(|(armed, ..)| *armed != id);
    }

    /// Carries out events and crashes, and returns the first other effect that fires.
    fn fire(
        &self,
        nic: &mut Nic,
        host: &mut dyn Host,
        qp: u32,
        matches: impl Fn(Match) -> bool,
    ) -> Option<Effect> {
        let mut first = None;
        for &(id, matching, effect) in &self.armed {
            match effect {
                _ if !(matches(matching) && host.fires(id)) => {}
                Effect::Crash => host.crash(),
                Effect::Event(event, number) => {
                    if let Err(error) = raise(nic, host, event, number.unwrap_or(qp)) {
                        log::warn!("fault {id} raises no event: {}", error.cause);
                    }
                }
                _ => first = first.or(Some(effect)),
            }
        }
        first
    }

    pub fn on_command(&self, nic: &mut Nic, host: &mut dyn Host, opcode: u16) -> Option<Tampering> {
        let matches =
            |it| matches!(it, Match::Command(only) if only.is_none_or(|only| only == opcode));
        match self.fire(nic, host, 0, matches)? {
            Effect::Command(tampering) => Some(tampering),
            _ => None,
        }
    }

    #[inline]
    pub fn on_requests(&self, nic: &mut Nic, host: &mut dyn Host, batch: &mut Requests) {
        if self.armed.is_empty() {
            return;
        }
        for request in &mut batch.requests {
            // An Ethernet frame may have the opcode of an RDMA send.
            let is_frame = matches!(request.operation, Operation::Frame(_));
            let opcode = if is_frame { LARGE_SEND } else { Tag::from(request.tag).opcode };
            let matches = |it| {
                matches!(it, Match::Request { opcodes, qp }
                    if (opcodes.is_empty() || opcodes.contains(&opcode)) && qp.is_none_or(|qp| qp == request.qp))
            };
            if let Some(Effect::FailRequest(status)) = self.fire(nic, host, request.qp, matches) {
                request.operation = Operation::Malformed(status);
            }
        }
    }

    pub fn loses_interrupt(&self, nic: &mut Nic, host: &mut dyn Host, vector: u16) -> bool {
        let matches =
            |it| matches!(it, Match::Interrupt(only) if only.is_none_or(|only| only == vector));
        self.fire(nic, host, 0, matches).is_some()
    }
}

/// The object also gets into the state that the event speaks of.
fn raise(nic: &mut Nic, host: &mut dyn Host, event: Raised, number: u32) -> error::Result {
    let event = match event {
        Raised::CqError => return nic.cqs.break_down(host, &mut nic.eqs, number.into()),
        Raised::SrqLimit => {
            srq::find(nic, number.into())?.limit = 0;
            Event::SrqLimit(number.into())
        }
        Raised::Port { up } => Event::Port { up },
        Raised::Qp(event) => {
            let qpn = nic.qps.known(number)?;
            // The driver looks each kind of queue up by its own type of event.
            let raised = match (nic.qps.get(qpn)?.service, event) {
                (Service::Ethernet, QpEvent::Fatal) => Event::SqFatal(qpn),
                _ => qp::find(nic, qpn).map(|_| Event::Qp(qpn, event))?,
            };
            if !matches!(event, QpEvent::Established | QpEvent::LastWqe) {
                host.set_qp_state(qpn.0, QpState::Error);
            }
            raised
        }
    };
    nic.eqs.broadcast(host, event);
    Ok(())
}
