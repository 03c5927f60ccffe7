//! The rules that are armed, and what they do when they fire.

use wasmnic_plugin::device::{Host, Operation, Requests, Timing};
use wasmnic_plugin::types::Parameter;

use super::effect::{Effect, Ending, Tampering};
use super::matching::Match;
use super::rule;
use super::target::{Fact, RequestKind, Target};

#[derive(Default)]
pub struct Faults {
    armed: Vec<(u32, Match, Effect)>,
    /// With its rule. It waits for the call that asked for it to return.
    ending: Option<(u32, Ending)>,
}

impl Faults {
    pub fn add<T: Target>(
        &mut self,
        target: &mut T,
        host: &mut dyn Host,
        id: u32,
        keys: &[Parameter],
        at_once: bool,
    ) -> Result<Timing, String> {
        match rule::parse::<T>(keys)? {
            (Match::Nothing, _) if !at_once => {
                return Err("a trigger needs a `command` or a `request` to count".into());
            }
            (Match::Nothing, Effect::Event(event, number)) => {
                target.raise(host, event, number.unwrap_or(0)).map_err(|error| error.cause)?;
            }
            (Match::Nothing, Effect::End(ending)) => self.ending = Some((id, ending)),
            (matching, effect) => {
                self.armed.push((id, matching, effect));
                return Ok(Timing::Armed);
            }
        }
        Ok(Timing::Immediate)
    }

    /// The device then asks for its timer, and calls [`Self::end_if_due`] when that expires.
    #[inline]
    pub fn is_end_due(&self) -> bool {
        self.ending.is_some()
    }

    pub fn end_if_due(&self, host: &mut dyn Host) {
        self.ending.inspect(|&(id, ending)| end(host, id, ending));
    }

    pub fn remove(&mut self, id: u32) {
        self.armed.retain(|(armed, ..)| *armed != id);
    }

    /// Carries out events and endings, and returns the first other effect that fires.
    fn fire(
        &self,
        target: &mut impl Target,
        host: &mut dyn Host,
        qp: u32,
        matches: impl Fn(Match) -> bool,
    ) -> Option<Effect> {
        let mut first = None;
        for &(id, matching, effect) in &self.armed {
            match effect {
                _ if !(matches(matching) && host.fires(id)) => {}
                Effect::End(ending) => end(host, id, ending),
                Effect::Event(event, number) => {
                    if let Err(error) = target.raise(host, event, number.unwrap_or(qp)) {
                        log::warn!("fault {id} raises no event: {}", error.cause);
                    }
                }
                _ => first = first.or(Some(effect)),
            }
        }
        first
    }

    pub fn on_command(
        &self,
        target: &mut impl Target,
        host: &mut dyn Host,
        opcode: u32,
        facts: impl Fn(Fact) -> Option<u32>,
    ) -> Option<Tampering> {
        let matches = |it| matches!(it, Match::Command(command) if command.fits(opcode, &facts));
        match self.fire(target, host, 0, matches)? {
            Effect::Command(tampering) => Some(tampering),
            _ => None,
        }
    }

    #[inline]
    pub fn on_requests(&self, target: &mut impl Target, host: &mut dyn Host, batch: &mut Requests) {
        if self.armed.is_empty() {
            return;
        }
        for request in &mut batch.requests {
            let found = RequestKind::of(&request.operation);
            let matches = |it| {
                matches!(it, Match::Request { kind, qp }
                    if (kind.is_none() || kind == found) && qp.is_none_or(|qp| qp == request.qp))
            };
            if let Some(Effect::FailRequest(status)) = self.fire(target, host, request.qp, matches)
            {
                request.operation = Operation::Malformed(status);
            }
        }
    }

    #[inline]
    pub fn on_completion(&self, host: &mut dyn Host, qp: Option<u32>, entry: &mut [u8]) {
        for (id, matching, effect) in &self.armed {
            if let (Match::Completion { qp: only }, Effect::SetCompletion(edit)) =
                (matching, effect)
                && (only.is_none() || *only == qp)
                && host.fires(*id)
            {
                edit.apply(entry);
            }
        }
    }

    pub fn loses_interrupt(
        &self,
        target: &mut impl Target,
        host: &mut dyn Host,
        vector: u16,
    ) -> bool {
        let matches =
            |it| matches!(it, Match::Interrupt(only) if only.is_none_or(|only| only == vector));
        self.fire(target, host, 0, matches).is_some()
    }
}

fn end(host: &mut dyn Host, id: u32, ending: Ending) {
    match ending {
        Ending::Crash => host.crash(),
        Ending::Vanish => host.vanish(id),
    }
}
