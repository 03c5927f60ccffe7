//! All event queues: which of them gets an event, and the interrupts that are due.

use firmware::error::Result;
use firmware::quota::Quota;
use firmware::table::{Kept, Table};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use crate::base::limits;
use crate::base::number::{Eqn, Uar};
use crate::ring::eq::Eq;
use crate::ring::event::Event;

pub struct Eqs {
    table: Table<Eqn, Eq>,
    /// The vectors to raise when the current call ends, as a bit each.
    due: u64,
    /// The entries that the current call may still write. Further events stay in their backlogs.
    budget: u32,
}

const _: () = assert!(1 << limits::LOG_EQS <= u64::BITS);

impl Eqs {
    pub fn new(bytes: &Quota) -> Self {
        Self { table: Table::new(bytes).public(), due: 0, budget: limits::step::EVENTS }
    }

    pub fn table(&self) -> &Table<Eqn, Eq> {
        &self.table
    }

    pub fn add(&mut self, eq: Eq, kept: Kept) -> Result<Eqn> {
        self.table.insert(eq, kept.with_heap(Eq::BACKLOG_BYTES))
    }

    pub fn remove(&mut self, eqn: Eqn) -> Result {
        self.table.remove(eqn).map(drop)
    }

    pub fn post(&mut self, host: &mut dyn Host, eqn: Eqn, event: Event) {
        if let Ok(eq) = self.table.get_mut(eqn) {
            eq.enqueue(host, eqn, event);
            self.advance(host, eqn);
        }
    }

    /// Posts to each EQ that subscribes to the event's type.
    pub fn broadcast(&mut self, host: &mut dyn Host, event: Event) {
        let subscribers = self.table.iter().filter(|(_, eq)| eq.subscribes_to(event));
        for eqn in subscribers.map(|(eqn, _)| eqn).collect::<Vec<_>>() {
            self.post(host, eqn, event);
        }
    }

    pub fn is_wanted(&self, event: Event) -> bool {
        self.table.iter().any(|(_, eq)| eq.subscribes_to(event))
    }

    pub fn ring(&mut self, host: &mut dyn Host, uar: Uar, eqn: Eqn, consumer: u32, arm: bool) {
        let Some(eq) = self.table.get_mut(eqn).ok().filter(|eq| eq.is_in(uar)) else {
            let message = format!("a doorbell rang for {eqn}, which is not in {uar}");
            return host.report(Rule::UnknownObject, &message);
        };
        eq.ring(consumer, arm);
        self.advance(host, eqn);
    }

    fn advance(&mut self, host: &mut dyn Host, eqn: Eqn) {
        let Ok(eq) = self.table.get_mut(eqn) else { return };
        eq.write(host, eqn, &mut self.budget);
        self.due |= eq.fire().map_or(0, |vector| 1 << vector);
    }

    /// Writes the events that earlier calls had no budget for.
    pub fn catch_up(&mut self, host: &mut dyn Host) {
        let behind = self.table.iter().filter(|(_, eq)| eq.can_write());
        for eqn in Vec::from_iter(behind.map(|(eqn, _)| eqn)) {
            self.advance(host, eqn);
        }
    }

    /// Ends a call, and says whether it has spent its budget, so that [`Self::catch_up`] is due.
    pub fn renew_budget(&mut self) -> bool {
        std::mem::replace(&mut self.budget, limits::step::EVENTS) == 0
    }

    pub fn next_interrupt(&mut self) -> Option<u16> {
        let vector = (self.due != 0).then(|| self.due.trailing_zeros())?;
        self.due ^= 1 << vector;
        Some(vector as u16)
    }
}
