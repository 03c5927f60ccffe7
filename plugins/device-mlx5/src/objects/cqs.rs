//! All completion queues: entries on their way out, and events that wait for a moderation period.

use firmware::error::Result;
use firmware::periods::Periods;
use firmware::quota::Quota;
use firmware::table::{Kept, Table};
use mlx5_layout::cqc;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Instant;

use super::eqs::Eqs;
use crate::base::limits;
use crate::base::number::{Cqn, Uar};
use crate::ring::cq::{Arm, Cq, Cqe, Entries};
use crate::ring::event::{CqFault, Event};

pub struct Cqs {
    table: Table<Cqn, Cq>,
    /// Consecutive entries of one CQ, to be published together.
    staged: Vec<u8>,
    staged_for: Option<Cqn>,
    moderated: Periods<Cqn>,
}

impl Cqs {
    pub fn new(bytes: &Quota, limit: u32) -> Self {
        let (staged, staged_for, moderated) = Default::default();
        Self { table: Table::limited(bytes, limit), staged, staged_for, moderated }
    }

    pub fn table(&self) -> &Table<Cqn, Cq> {
        &self.table
    }

    pub fn add(&mut self, cq: Cq, kept: Kept) -> Result<Cqn> {
        self.table.insert(cq, kept)
    }

    pub fn remove(&mut self, cqn: Cqn) -> Result {
        self.table.remove(cqn).map(|_| self.moderated.cancel(cqn))
    }

    pub fn shed(&mut self) -> bool {
        self.table.shed().is_some()
    }

    pub fn modify(
        &mut self,
        host: &mut dyn Host,
        eqs: &mut Eqs,
        cqn: Cqn,
        selected: &[u8],
        context: &[u8],
    ) -> Result {
        self.table.get_mut(cqn)?.modify(selected, context);
        self.announce(host, eqs, cqn);
        Ok(())
    }

    pub fn resize(
        &mut self,
        host: &mut dyn Host,
        eqs: &mut Eqs,
        cqn: Cqn,
        entries: Entries,
        context: &[u8],
    ) -> Result {
        let cq = self.table.get_mut(cqn)?;
        if !cq.resize(host, cqn, entries)? {
            fail(host, eqs, cqn, cq, CqFault::AccessViolation);
        }
        let kept = self.table.context_mut(cqn)?;
        cqc::LOG_PAGE_SIZE.copy(context, kept);
        cqc::PAGE_OFFSET.copy(context, kept);
        Ok(())
    }

    pub fn describe(&mut self, host: &mut dyn Host, cqn: Cqn, context: &mut [u8]) -> Result {
        context.copy_from_slice(self.table.context(cqn)?);
        self.table.get_mut(cqn).map(|cq| cq.describe(host, context))
    }

    /// For an injected fault.
    pub fn break_down(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn) -> Result {
        self.table.get_mut(cqn)?.fail(CqFault::Overrun);
        eqs.broadcast(host, Event::CqError(cqn, CqFault::Overrun));
        Ok(())
    }

    /// Stages an entry for [`Self::flush`]. False if the CQ has failed or is gone.
    pub fn push(
        &mut self,
        host: &mut dyn Host,
        eqs: &mut Eqs,
        cqn: Cqn,
        cqe: Cqe,
        solicited: bool,
    ) -> bool {
        if self.staged_for != Some(cqn) {
            self.flush(host, eqs);
        }
        let Some(cq) = self.table.get_mut(cqn).ok().filter(|cq| !cq.has_failed()) else {
            return false;
        };
        if !cq.has_room(host) {
            fail(host, eqs, cqn, cq, CqFault::Overrun);
            return false;
        }
        cq.stage(cqe, solicited, &mut self.staged);
        self.staged_for = Some(cqn);
        true
    }

    pub fn flush(&mut self, host: &mut dyn Host, eqs: &mut Eqs) {
        let Some(cqn) = self.staged_for.take() else { return };
        if let Ok(cq) = self.table.get_mut(cqn) {
            if cq.publish(host, &mut self.staged) {
                if cq.restarts_period() {
                    self.moderated.cancel(cqn);
                }
                self.announce(host, eqs, cqn);
            } else {
                fail(host, eqs, cqn, cq, CqFault::AccessViolation);
            }
        }
        self.staged.clear();
    }

    pub fn arm(&mut self, host: &mut dyn Host, eqs: &mut Eqs, uar: Uar, cqn: Cqn, arm: Arm) {
        let Some(cq) = self.table.get_mut(cqn).ok().filter(|cq| cq.is_in(uar)) else {
            let message = format!("a doorbell rang for {cqn}, which is not in {uar}");
            return host.report(Rule::UnknownObject, &message);
        };
        cq.arm(arm);
        self.announce(host, eqs, cqn);
    }

    /// Raises the event that an arm asked for, now or when moderation allows.
    fn announce(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn) {
        let Ok(cq) = self.table.get_mut(cqn) else { return };
        let Some(waiting) = cq.unannounced() else { return };
        if cq.is_event_due(waiting) {
            self.moderated.cancel(cqn);
            fire(host, eqs, cqn, cq);
        } else {
            self.moderated.start(host, cqn, cq.period());
        }
    }

    pub fn end_moderation(&mut self, host: &mut dyn Host, eqs: &mut Eqs) {
        for cqn in self.moderated.take_ended(host.now(), limits::step::MODERATED_CQS) {
            let Ok(cq) = self.table.get_mut(cqn) else { continue };
            if cq.unannounced().is_some() {
                fire(host, eqs, cqn, cq);
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.moderated.deadline()
    }
}

fn fire(host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn, cq: &mut Cq) {
    let eqn = cq.fire(host);
    eqs.post(host, eqn, Event::Completion(cqn));
}

fn fail(host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn, cq: &mut Cq, fault: CqFault) {
    match fault {
        CqFault::Overrun => host.report(Rule::QueueOverrun, &format!("{cqn} is full")),
        CqFault::AccessViolation => {
            host.report(Rule::UnmappedDma, &format!("{cqn}: its ring is not mapped"));
        }
    }
    cq.fail(fault);
    eqs.broadcast(host, Event::CqError(cqn, fault));
}
