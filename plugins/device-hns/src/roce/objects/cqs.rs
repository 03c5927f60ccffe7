//! All completion queues: entries on their way out, and events that wait for a moderation period.

use firmware::error::Result;
use firmware::periods::Periods;
use firmware::quota::Quota;
use firmware::table::{Kept, Table};
use hns_layout::cqc;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Instant;

use super::eqs::Eqs;
use crate::base::limits;
use crate::base::number::Cqn;
use crate::roce::ring::cq::{Arm, Cq, Cqe};
use crate::roce::ring::event::Event;

pub struct Cqs {
    table: Table<Cqn, Cq>,
    /// Consecutive entries of one CQ, to be published together.
    staged: Vec<u8>,
    staged_for: Option<Cqn>,
    moderated: Periods<Cqn>,
    pub entries_written: u64,
}

impl Cqs {
    pub fn new(bytes: &Quota) -> Self {
        let (staged, staged_for, moderated, entries_written) = Default::default();
        Self { table: Table::new(bytes), staged, staged_for, moderated, entries_written }
    }

    pub fn table(&self) -> &Table<Cqn, Cq> {
        &self.table
    }

    pub fn add(&mut self, cqn: Cqn, cq: Cq, kept: Kept) -> Result {
        self.table.insert_at(cqn, cq, kept)
    }

    pub fn remove(&mut self, cqn: Cqn) -> Result {
        self.table.remove(cqn).map(|_| self.moderated.cancel(cqn))
    }

    pub fn shed(&mut self) -> bool {
        self.table.shed().is_some()
    }

    /// Takes the moderation of a context, which is all that can change.
    pub fn modify(
        &mut self,
        host: &mut dyn Host,
        eqs: &mut Eqs,
        cqn: Cqn,
        context: &[u8],
    ) -> Result {
        let kept = self.table.context_mut(cqn)?;
        cqc::CQ_PERIOD.copy(context, kept);
        cqc::CQ_MAX_CNT.copy(context, kept);
        self.table.get_mut(cqn)?.moderate(context);
        self.announce(host, eqs, cqn);
        Ok(())
    }

    pub fn describe(&mut self, host: &mut dyn Host, cqn: Cqn) -> Result<Vec<u8>> {
        let mut context = self.table.context(cqn)?.to_vec();
        self.table.get_mut(cqn)?.describe(host, &mut context);
        Ok(context)
    }

    /// For an injected fault.
    pub fn break_down(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn) -> Result {
        self.table.get_mut(cqn)?.fail();
        eqs.announce(host, Event::CqOverflow(cqn));
        Ok(())
    }

    /// Stages an entry for [`Self::flush`]. False if the CQ has failed or is gone.
    #[inline]
    pub fn push(
        &mut self,
        host: &mut dyn Host,
        eqs: &mut Eqs,
        cqn: Cqn,
        cqe: &Cqe,
        is_solicited: bool,
    ) -> bool {
        if self.staged_for != Some(cqn) {
            self.flush(host, eqs);
        }
        let Some(cq) = self.table.get_mut(cqn).ok().filter(|cq| !cq.has_failed()) else {
            return false;
        };
        if !cq.reserve(host, is_solicited) {
            cq.fail();
            host.report(Rule::QueueOverrun, &format!("{cqn} is full"));
            eqs.announce(host, Event::CqOverflow(cqn));
            return false;
        }
        self.staged.extend_from_slice(cqe);
        self.staged_for = Some(cqn);
        self.entries_written += 1;
        true
    }

    pub fn flush(&mut self, host: &mut dyn Host, eqs: &mut Eqs) {
        let Some(cqn) = self.staged_for.take() else { return };
        if let Ok(cq) = self.table.get_mut(cqn) {
            if cq.publish(host, &mut self.staged) {
                self.announce(host, eqs, cqn);
            } else {
                cq.fail();
                host.report(Rule::UnmappedDma, &format!("{cqn}: its ring is not mapped"));
                eqs.announce(host, Event::CqUnreachable(cqn));
            }
        }
        self.staged.clear();
    }

    pub fn ring(
        &mut self,
        host: &mut dyn Host,
        eqs: &mut Eqs,
        cqn: Cqn,
        consumer: u32,
        arm: Arm,
    ) -> Result {
        self.table.get_mut(cqn)?.ring(consumer, arm);
        self.announce(host, eqs, cqn);
        Ok(())
    }

    /// Raises the event that an arm asked for, now or when moderation allows.
    fn announce(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn) {
        let Some(cq) = self.table.get_mut(cqn).ok().filter(|cq| cq.wants_event()) else { return };
        if let Some(period) = cq.patience() {
            return self.moderated.start(host, cqn, period);
        }
        self.moderated.cancel(cqn);
        fire(host, eqs, cqn, cq);
    }

    pub fn end_moderation(&mut self, host: &mut dyn Host, eqs: &mut Eqs) {
        for cqn in self.moderated.take_ended(host.now(), limits::step::MODERATED_CQS) {
            let Ok(cq) = self.table.get_mut(cqn) else { continue };
            if cq.wants_event() {
                fire(host, eqs, cqn, cq);
            }
        }
    }

    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.moderated.deadline()
    }
}

fn fire(host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn, cq: &mut Cq) {
    let eqn = cq.fire(host);
    eqs.post(host, eqn, Event::Completion(cqn));
}
