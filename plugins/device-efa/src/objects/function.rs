//! The tables of objects, which a reset empties.

use firmware::checker;
use firmware::quota::Quota;
use firmware::table::{AnyTable, Table};
use wasmnic_plugin::device::Host;

use super::ahs::Ahs;
use super::cq::Cq;
use super::eq::Eq;
use super::qp::Qp;
use super::stats::Stats;
use crate::base::identity::Identity;
use crate::base::limits;
use crate::base::number::{Cqn, Eqn, KeyIndex, Pdn, Qpn, Uarn};

pub struct Function {
    pub identity: Identity,
    /// Its bus address.
    pub own_memory: u64,
    pub pds: Table<Pdn, ()>,
    pub uars: Table<Uarn, ()>,
    pub eqs: Table<Eqn, Eq>,
    pub cqs: Table<Cqn, Cq>,
    pub qps: Table<Qpn, Qp>,
    /// Each with its whole key.
    pub keys: Table<KeyIndex, u32>,
    /// Goes into each key, so that an old key does not fit a new region with its index.
    pub registrations: u8,
    pub ahs: Ahs,
    pub stats: Stats,
    /// A bit for each group of events that the driver wants in its AENQ.
    pub aenq_groups: u32,
    /// The vectors to raise as this call ends.
    pub interrupts: Vec<u16>,
}

impl Function {
    pub fn new(host: &mut dyn Host, identity: Identity, own_memory: u64) -> Self {
        host.set_addresses(&[identity.node.local_address()]);
        let bytes = &Quota::new(limits::OBJECT_BYTES, "bytes of objects");
        Self {
            identity,
            own_memory,
            pds: Table::new(bytes),
            uars: Table::new(bytes),
            eqs: Table::new(bytes),
            cqs: Table::new(bytes),
            qps: Table::new(bytes),
            keys: Table::new(bytes),
            registrations: 0,
            ahs: Ahs::new(bytes),
            stats: Stats::new(host),
            aenq_groups: 0,
            interrupts: Vec::new(),
        }
    }

    pub fn tables(&self) -> [&dyn AnyTable; 7] {
        [&self.pds, &self.uars, &self.eqs, &self.cqs, self.ahs.table(), &self.qps, &self.keys]
    }

    pub fn report_leaks(&self, host: &mut dyn Host) {
        checker::report_leaks(host, self.tables().map(|table| (table.kind(), table.count())));
    }

    pub fn reset(&mut self, host: &mut dyn Host) {
        self.qps.iter().for_each(|(number, _)| Qp::destroy(host, number));
        self.keys.numbers().for_each(|index| host.remove_key(index));
        self.ahs.forget_peers(host);
        host.set_port_enabled(false);
        *self = Self::new(host, self.identity, self.own_memory);
    }

    /// Tells the driver of a CQ that is armed and has news.
    pub fn announce(&mut self, host: &mut dyn Host, number: Cqn) {
        if let Some(eq) = self.cqs.get_mut(number).ok().and_then(Cq::take_event)
            && let Ok(eq) = self.eqs.get_mut(eq)
        {
            eq.push(host, number);
            self.interrupts.extend(eq.take_interrupt());
        }
    }
}
