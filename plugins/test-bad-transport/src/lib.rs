//! The standard transport, with the mischief that `test-mischief` describes.

mod mischief;

use ib_transport::IbTransport;
use test_mischief::{Plan, without_parameters};
use wasmnic_plugin::transport::{Action, Event, Opcode, Outcome, Placement, Transport};
use wasmnic_plugin::types::{Boot, Instant, Progress, Qpn};

use crate::mischief::{MISCHIEF, Mischief};

pub struct BadTransport {
    sound: IbTransport<false>,
    plan: Plan<Mischief>,
}

impl Transport for BadTransport {
    fn start(boot: &Boot) -> Result<(Self, Vec<Opcode>), String> {
        let plan = Plan::new(boot, MISCHIEF)?;
        let (sound, mut opcodes) = IbTransport::start(&without_parameters(boot))?;
        if let Some(Mischief::Opcode(spoil)) = plan.mischief {
            spoil(&mut opcodes[0]);
        }
        Ok((Self { sound, plan }, opcodes))
    }

    fn step(
        &mut self,
        memory: &mut impl Placement,
        now: Instant,
        events: &[Event],
        headers: &[u8],
    ) -> Outcome {
        self.plan.dawdle();
        let mut outcome = self.sound.step(memory, now, events, headers);
        for event in events {
            match (self.plan.mischief, event) {
                (Some(Mischief::Outcome(spoil)), Event::Post(_)) => spoil(&mut outcome),
                (Some(Mischief::Burst(spoil)), Event::Post(_)) => {
                    for action in &mut outcome.actions {
                        if let Action::Send(burst) = action {
                            spoil(burst);
                        }
                    }
                }
                (Some(Mischief::Action(make)), Event::Post(post)) => {
                    outcome.actions.push(make(post.qp));
                }
                (Some(Mischief::Placement(misuse)), Event::Packets(packets)) => {
                    misuse(memory, packets.id);
                }
                _ => continue,
            }
            self.plan.mischief = None;
        }
        outcome
    }

    fn inspect(&self, qp: Qpn) -> Option<Progress> {
        self.sound.inspect(qp)
    }
}

wasmnic_plugin::export_transport!(BadTransport);
