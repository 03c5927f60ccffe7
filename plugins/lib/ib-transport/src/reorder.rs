//! Selective repeat's responder: requests that arrive early wait in the emulator for their turn.

use std::collections::BTreeMap;

use wasmnic_plugin::transport::{Action, Placement, Source};
use wasmnic_plugin::types::{Counter, DropCause};
use wasmnic_spec::roce::{GAP_OPCODE, Psn, bth, gap};

use crate::gaps::Gaps;
use crate::identity::Identity;
use crate::opcode::Operation;
use crate::outbox::Outbox;
use crate::packet::Packet;
use crate::work::{Sequence, first_sequence, psn, sequence_near};

#[derive(Default)]
pub struct Reorder {
    gaps: Gaps,
    /// The start and end of each run that the emulator holds.
    held: BTreeMap<Sequence, Sequence>,
}

impl Reorder {
    /// Sees every request, and returns whether it is early.
    #[inline]
    pub fn intercept(
        &mut self,
        qp: &Identity,
        packet: &Packet,
        expected: Psn,
        memory: &mut impl Placement,
        out: &mut Outbox,
    ) -> bool {
        let is_early = packet.psn().since(expected) > 0;
        if self.held.is_empty() && self.gaps.is_empty() {
            if !is_early {
                return false;
            }
            self.gaps.highest = first_sequence(expected);
        }
        let start = sequence_near(self.gaps.highest, packet.psn());
        let span = match packet.operation {
            Some(Operation::Read) => qp.packets_for(packet.remote_range().1),
            _ => packet.count,
        };
        let run = start..start + Sequence::from(span);
        if is_early && self.held.get(&start).is_none_or(|&end| end < run.end) {
            if !memory.hold(packet.id) {
                out.dropped(DropCause::NoRoom, packet.count);
                return true;
            }
            self.held.insert(start, run.end);
        }
        self.gaps.fill(&run);
        if start > self.gaps.highest {
            out.count(qp, Counter::OutOfSequence);
            self.gaps.open(self.gaps.highest..start);
        }
        self.gaps.highest = self.gaps.highest.max(run.end);
        is_early
    }

    /// Asks for what is missing, and brings back what has come into its turn.
    pub fn settle(&mut self, qp: &Identity, expected: Psn, out: &mut Outbox) {
        for missing in self.gaps.take_unreported() {
            out.burst(qp, Source::Response, (0, 1), |out, _| {
                let header = out.bth(qp, Operation::Acknowledge, psn(missing.start));
                bth::OPCODE.set(header, GAP_OPCODE);
                gap::PACKETS
                    .set(out.extension::<{ gap::SIZE }>(), (missing.end - missing.start) as u32);
            });
        }
        if self.held.is_empty() {
            return;
        }
        let mut reach = sequence_near(self.gaps.highest, expected);
        while let Some(run) = self.held.first_entry().filter(|run| *run.key() <= reach) {
            let (start, end) = run.remove_entry();
            out.act(Action::Release((qp.number, psn(start).value())));
            reach = reach.max(end);
        }
    }
}
