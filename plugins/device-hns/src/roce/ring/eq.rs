//! An event queue: its entries, and those that wait for room.

use std::collections::VecDeque;

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::producer::{Phase, Producer};
use firmware::quota::Quota;
use hns_layout::{aeqe, eqc};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::{Field, Rule};

use super::event::Event;
use super::page_table::PageTable;
use crate::base::limits;
use crate::base::number::Eqn;

const ALWAYS_ARMED: u8 = 3;
const LONG_ENTRIES: u8 = 1;
const INDEX_MASK: u32 = 0xff_ffff;

pub struct Eq {
    entries: Producer,
    consumer: u32,
    /// Hardware would overrun a full ring, and the driver would reset it.
    backlog: VecDeque<Event>,
    /// The latest event was lost, and the checker knows.
    is_losing: bool,
}

impl Eq {
    pub fn new(host: &mut dyn Host, quota: &Quota, context: &[u8]) -> Result<Self> {
        let log_entries = eqc::SHIFT.get(context);
        ensure!(log_entries <= limits::LOG_EQ_SIZE, LimitExceeded, "2^{log_entries} entries");
        ensure!(eqc::EQE_SIZE.get(context) == LONG_ENTRIES, BadParameter, "its entries are short");
        ensure!(eqc::ARM_ST.get(context) == ALWAYS_ARMED, BadParameter, "it is not always armed");
        let table = PageTable::new(
            eqc::EQE_BA.get(context),
            eqc::EQE_HOP_NUM.get(context),
            eqc::EQE_BA_PG_SZ.get(context),
            eqc::EQE_BUF_PG_SZ.get(context),
        );
        let ring = table.ring(host, quota, log_entries + aeqe::SIZE.ilog2() as u8)?;
        let entries = Producer::new(ring, aeqe::SIZE as u32, Phase::new(aeqe::OWNER, true))?;
        Ok(Self { entries, consumer: 0, backlog: VecDeque::new(), is_losing: false })
    }

    pub fn unread(&self) -> u32 {
        self.entries.index().wrapping_sub(self.consumer) & INDEX_MASK
    }

    pub fn post(&mut self, host: &mut dyn Host, eqn: Eqn, event: Event) {
        let is_full = self.backlog.len() == limits::EQ_BACKLOG;
        let was_losing = std::mem::replace(&mut self.is_losing, is_full);
        if !is_full {
            self.backlog.push_back(event);
        } else if !was_losing {
            host.report(Rule::QueueOverrun, &format!("{eqn} is full, and loses {event:?}"));
        }
        self.write(host, eqn);
    }

    pub fn ring(&mut self, host: &mut dyn Host, eqn: Eqn, consumer: u32) {
        self.consumer = consumer;
        self.write(host, eqn);
    }

    /// For a listing.
    pub fn fields(&self) -> Vec<Field> {
        vec![
            Field::number("entries", self.entries.capacity()),
            Field::number("produced", self.entries.index()),
            Field::number("unread", self.unread()),
        ]
    }

    fn write(&mut self, host: &mut dyn Host, eqn: Eqn) {
        while self.unread() < self.entries.capacity()
            && let Some(event) = self.backlog.pop_front()
        {
            if !self.entries.push(host, &mut event.encode()) {
                host.report(Rule::UnmappedDma, &format!("{eqn}: its ring is not mapped"));
            }
        }
    }
}
