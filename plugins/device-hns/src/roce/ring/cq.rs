//! A completion queue: room, arming and moderation.

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::producer::{Phase, Producer};
use firmware::quota::Quota;
use hns_layout::{cqc, cqe};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Field;
use wasmnic_plugin::types::Instant;

use super::cursor::record;
use super::page_table::PageTable;
use crate::base::limits;
use crate::base::number::Eqn;

pub type Cqe = [u8; cqe::SIZE];

const LONG_ENTRIES: u8 = 1;
const INDEX_MASK: u32 = 0xff_ffff;

/// A request for one event. Entries that are unread count, even if they were there before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Arm {
    No,
    Solicited,
    Any,
}

pub struct Cq {
    entries: Producer,
    record: Option<u64>,
    eqn: Eqn,
    /// Runs ahead of the ring's index while entries are staged.
    producer: u32,
    consumer: u32,
    has_failed: bool,
    arm: Arm,
    /// The consumer and the producer at the latest event.
    announced: (u32, u32),
    /// The index that follows the latest solicited or failed entry.
    after_solicited: u32,
    /// An event waits this long, unless that many entries come first.
    period: Instant,
    enough: u16,
}

impl Cq {
    pub fn new(host: &mut dyn Host, quota: &Quota, context: &[u8], eqn: Eqn) -> Result<Self> {
        let log_entries = cqc::SHIFT.get(context);
        ensure!(log_entries <= limits::LOG_CQ_SIZE, LimitExceeded, "2^{log_entries} entries");
        ensure!(cqc::CQE_SIZE.get(context) == LONG_ENTRIES, BadParameter, "its entries are short");
        let table = PageTable::new(
            cqc::CQE_BA.get(context),
            cqc::CQE_HOP_NUM.get(context),
            cqc::CQE_BAR_PG_SZ.get(context),
            cqc::CQE_BUF_PG_SZ.get(context),
        );
        let ring = table.ring(host, quota, log_entries + cqe::SIZE.ilog2() as u8)?;
        let mut cq = Self {
            entries: Producer::new(ring, cqe::SIZE as u32, Phase::new(cqe::OWNER, true))?,
            record: record(cqc::DB_RECORD_EN.get(context), cqc::CQE_DB_RECORD_ADDR.get(context)),
            eqn,
            producer: 0,
            consumer: 0,
            has_failed: false,
            arm: Arm::No,
            announced: (0, 0),
            after_solicited: 0,
            period: 0,
            enough: 0,
        };
        cq.moderate(context);
        Ok(cq)
    }

    pub fn moderate(&mut self, context: &[u8]) {
        self.period = Instant::from(cqc::CQ_PERIOD.get(context)) * 1000;
        self.enough = cqc::CQ_MAX_CNT.get(context);
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn fail(&mut self) {
        self.has_failed = true;
    }

    #[inline]
    fn unread(&self) -> u32 {
        self.producer.wrapping_sub(self.consumer)
    }

    /// The record lags behind the doorbell when the driver has weeded the ring, and so the
    /// furthest index holds.
    fn note_consumer(&mut self, consumer: u32, mask: u32) {
        let unread = (self.producer.wrapping_sub(consumer) & mask).min(self.unread());
        self.consumer = self.producer.wrapping_sub(unread);
    }

    fn read_record(&mut self, host: &mut dyn Host) {
        if let Some(consumer) = self.record.and_then(|record| host.read_word(record)) {
            self.note_consumer(consumer, INDEX_MASK);
        }
    }

    /// libhns gives only as many bits of its index as tell one lap from the next.
    pub fn ring(&mut self, consumer: u32, arm: Arm) {
        self.note_consumer(consumer, 2 * self.entries.capacity() - 1);
        if arm > self.arm {
            self.arm = arm;
        }
    }

    /// Counts one more entry that [`Self::publish`] will get, if there is room for it.
    #[inline]
    pub fn reserve(&mut self, host: &mut dyn Host, is_solicited: bool) -> bool {
        if self.unread() == self.entries.capacity() {
            self.read_record(host);
            if self.unread() == self.entries.capacity() {
                return false;
            }
        }
        self.producer = self.producer.wrapping_add(1);
        if is_solicited {
            self.after_solicited = self.producer;
        }
        true
    }

    #[inline]
    pub fn publish(&mut self, host: &mut dyn Host, staged: &mut [u8]) -> bool {
        self.entries.push(host, staged)
    }

    /// Whether an entry calls for the armed event.
    #[inline]
    pub fn wants_event(&self) -> bool {
        let latest = match self.arm {
            Arm::No => return false,
            Arm::Solicited => self.after_solicited,
            Arm::Any => self.producer,
        };
        // perftest arms again before it polls, and takes a second event for a second entry.
        self.announced != (self.consumer, self.producer)
            && (1..=self.unread()).contains(&latest.wrapping_sub(self.consumer))
    }

    /// How long moderation lets the event wait.
    pub fn patience(&self) -> Option<Instant> {
        let has_enough = (1..=self.unread()).contains(&self.enough.into());
        (self.period > 0 && !has_enough).then_some(self.period)
    }

    /// Uses up the arm, and says which EQ gets the event.
    pub fn fire(&mut self, host: &mut dyn Host) -> Eqn {
        self.read_record(host);
        (self.arm, self.announced) = (Arm::No, (self.consumer, self.producer));
        self.eqn
    }

    /// Brings the context in a query's answer up to date.
    pub fn describe(&mut self, host: &mut dyn Host, context: &mut [u8]) {
        self.read_record(host);
        let arm = match self.arm {
            Arm::No => 0,
            Arm::Any => 2,
            Arm::Solicited => 3,
        };
        cqc::ARM_ST.set(context, arm);
        cqc::CQ_PRODUCER_IDX.set(context, self.producer);
        cqc::CQ_CONSUMER_IDX.set(context, self.consumer);
    }

    /// For a listing.
    pub fn fields(&self) -> Vec<Field> {
        vec![
            Field::number("entries", self.entries.capacity()),
            Field::number("produced", self.producer),
            Field::number("eq", self.eqn.0),
            Field::number("armed", self.arm != Arm::No),
            Field::number("failed", self.has_failed),
        ]
    }
}
