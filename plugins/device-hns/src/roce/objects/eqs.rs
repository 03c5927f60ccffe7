//! All event queues, and their interrupts.

use firmware::error::Result;
use firmware::quota::Quota;
use firmware::table::{Kept, Table};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use crate::base::number::Eqn;
use crate::base::vectors::{self, Due};
use crate::roce::ring::eq::Eq;
use crate::roce::ring::event::Event;

pub struct Eqs {
    table: Table<Eqn, Eq>,
    /// A bit for each EQ that may interrupt.
    enabled: u32,
    pub due: Due,
    pub completion_events: u64,
}

impl Eqs {
    pub fn new(bytes: &Quota) -> Self {
        Self { table: Table::new(bytes), enabled: 0, due: Due::default(), completion_events: 0 }
    }

    pub fn table(&self) -> &Table<Eqn, Eq> {
        &self.table
    }

    pub fn add(&mut self, eqn: Eqn, eq: Eq) -> Result {
        self.table.insert_at(eqn, eq, Kept::default())
    }

    pub fn remove(&mut self, eqn: Eqn) -> Result {
        self.table.remove(eqn).map(drop)
    }

    pub fn is_enabled(&self, eqn: Eqn) -> bool {
        self.enabled >> eqn.0 & 1 == 1
    }

    pub fn enable(&mut self, eqn: Eqn, enabled: bool) {
        self.enabled = self.enabled & !(1 << eqn.0) | u32::from(enabled) << eqn.0;
        self.interrupt(eqn);
    }

    pub fn post(&mut self, host: &mut dyn Host, eqn: Eqn, event: Event) {
        if let Ok(eq) = self.table.get_mut(eqn) {
            eq.post(host, eqn, event);
            self.completion_events += u64::from(matches!(event, Event::Completion(_)));
            self.interrupt(eqn);
        }
    }

    pub fn announce(&mut self, host: &mut dyn Host, event: Event) {
        self.post(host, Eqn::ASYNCHRONOUS, event);
    }

    /// Handlers stop after a budget, so entries that are still unread interrupt again.
    pub fn ring(&mut self, host: &mut dyn Host, eqn: Eqn, consumer: u32) {
        let Ok(eq) = self.table.get_mut(eqn) else {
            return host.report(
                Rule::UnknownObject,
                &format!("a doorbell rang for {eqn}, which does not exist"),
            );
        };
        eq.ring(host, eqn, consumer);
        self.interrupt(eqn);
    }

    fn interrupt(&mut self, eqn: Eqn) {
        if self.table.get(eqn).is_ok_and(|eq| eq.unread() > 0) && self.is_enabled(eqn) {
            let completion = vectors::FIRST_COMPLETION + eqn.0 as u16;
            self.due.add(if eqn == Eqn::ASYNCHRONOUS { vectors::ASYNCHRONOUS } else { completion });
        }
    }
}
