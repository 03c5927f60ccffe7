//! A completion queue: room, arming, moderation and resizing.

use firmware::error::{Refusal::*, Result};
use firmware::producer::Phase;
use firmware::quota::Quota;
use firmware::ring::Ring;
use firmware::{bail, ensure};
use mlx5_layout::{cq_modify, cqc, cqe64};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Field;
use wasmnic_plugin::types::Instant;

use super::buffer::Buffer;
use super::compression::Compression;
use super::event::CqFault;
use super::index::distance;
use super::record::Record;
use crate::base::limits;
use crate::base::number::{Cqn, Eqn, Uar};

pub type Cqe = [u8; cqe64::SIZE];

const OWNER: Phase = Phase::new(cqe64::OWNER, false);

/// A request for one event.
#[derive(Clone, Copy)]
pub struct Arm {
    /// Any entry from this index on counts, even if it is already there.
    pub consumer: u32,
    pub solicited_only: bool,
}

/// The part of a CQ that a resize replaces.
pub struct Entries {
    ring: Ring,
    log_count: u8,
    /// 64 or 128. A longer entry holds its CQE at the end.
    stride: u32,
}

impl Entries {
    pub fn new(quota: &Quota, context: &[u8], buffer: &Buffer) -> Result<Self> {
        ensure!(buffer.is_writable, BadParameter, "its memory is read-only");
        let log_count = cqc::LOG_CQ_SIZE.get(context);
        ensure!(log_count <= limits::LOG_CQ_SIZE, LimitExceeded, "2^{log_count} entries");
        let stride: u32 = match cqc::CQE_SZ.get(context) {
            0 => 64,
            // The second asks for all of it to be written, as it always is.
            1 | 2 => 128,
            other => bail!(BadParameter, "CQE size {other} is not supported"),
        };
        let ring = buffer.ring(quota, 0, log_count + stride.ilog2() as u8)?;
        ensure!(ring.is_aligned(stride), BadParameter, "its entries are not aligned");
        Ok(Self { ring, log_count, stride })
    }

    fn count(&self) -> u32 {
        1 << self.log_count
    }
}

/// An event waits for the period to end, unless enough entries come first.
#[derive(Clone, Copy)]
struct Moderation {
    /// In microseconds. With 0, nothing waits.
    period: u16,
    /// With 0, no number is enough.
    count: u16,
    ends_when_solicited: bool,
    /// Each entry starts the period anew.
    restarts: bool,
}

pub struct Cq {
    entries: Entries,
    record: Record,
    uar: Uar,
    eqn: Eqn,
    producer: u32,
    /// What the doorbell record held when it was last read: at an event, or when the ring seems full.
    consumer: u32,
    /// Drivers step over each resize entry, but say so only when they next poll.
    unreported_resizes: u32,
    ignore_overrun: bool,
    /// Each entry takes the place of the one before it.
    is_collapsed: bool,
    compression: Option<Compression>,
    fault: Option<CqFault>,
    arm: Option<Arm>,
    /// The consumer and the producer at the latest event.
    announced: (u32, u32),
    /// The index that follows the latest solicited or failed entry.
    after_solicited: u32,
    moderation: Moderation,
}

impl Cq {
    pub fn new(
        context: &[u8],
        entries: Entries,
        record: Record,
        uar: Uar,
        eqn: Eqn,
    ) -> Result<Self> {
        Ok(Self {
            entries,
            record,
            uar,
            eqn,
            producer: 0,
            consumer: 0,
            unreported_resizes: 0,
            ignore_overrun: cqc::OI.get(context),
            is_collapsed: cqc::CC.get(context),
            compression: Compression::chosen(context)?,
            fault: None,
            arm: None,
            announced: (0, 0),
            after_solicited: 0,
            moderation: Moderation {
                period: cqc::CQ_PERIOD.get(context),
                count: cqc::CQ_MAX_COUNT.get(context),
                ends_when_solicited: cqc::SCQE_BREAK_MODERATION_EN.get(context),
                restarts: cqc::CQ_PERIOD_MODE.get(context) != 0,
            },
        })
    }

    pub fn is_in(&self, uar: Uar) -> bool {
        self.uar == uar
    }

    pub fn has_failed(&self) -> bool {
        self.fault.is_some()
    }

    pub fn fail(&mut self, fault: CqFault) {
        self.fault = Some(fault);
    }

    fn unread(&self) -> u32 {
        distance(self.consumer.wrapping_add(self.unreported_resizes), self.producer)
    }

    fn refresh_consumer(&mut self, host: &mut dyn Host) {
        if let Some(consumer) = self.record.read(host).filter(|&it| it != self.consumer) {
            self.consumer = consumer;
            self.unreported_resizes = 0;
        }
    }

    pub fn has_room(&mut self, host: &mut dyn Host) -> bool {
        self.ignore_overrun || self.is_collapsed || self.unread() < self.entries.count() || {
            self.refresh_consumer(host);
            self.unread() < self.entries.count()
        }
    }

    /// Makes this the next entry, and adds it to those that [`Self::publish`] will get.
    #[inline]
    pub fn stage(&mut self, mut cqe: Cqe, solicited: bool, staged: &mut Vec<u8>) {
        OWNER.stamp(&mut cqe, self.producer, self.entries.count());
        staged.resize(staged.len() + self.entries.stride as usize - cqe.len(), 0);
        staged.extend_from_slice(&cqe);
        self.producer = self.producer.wrapping_add(1);
        if solicited {
            self.after_solicited = self.producer;
        }
    }

    pub fn publish(&self, host: &mut dyn Host, staged: &mut [u8]) -> bool {
        let Entries { ref ring, stride, .. } = self.entries;
        let mut write =
            |first, entries: &[u8]| ring.publish(host, first, entries, stride, stride - 1);
        let first = self.producer.wrapping_sub(staged.len() as u32 / stride);
        match self.compression {
            _ if self.is_collapsed => write(0, &staged[staged.len() - stride as usize..]),
            Some(compression) => {
                let (halves, per_entry) = (staged.as_chunks_mut().0, stride as usize / cqe64::SIZE);
                let mut cqes =
                    Vec::from_iter(halves.iter().skip(per_entry - 1).step_by(per_entry).copied());
                compression.apply(&mut cqes);
                let places = halves.iter_mut().skip(per_entry - 1).step_by(per_entry);
                places.zip(cqes).for_each(|(place, cqe)| *place = cqe);
                // The driver reads what follows a title without asking whose it is.
                let (head, rest) = staged.split_at(stride as usize);
                write(first.wrapping_add(1), rest) && write(first, head)
            }
            None => write(first, staged),
        }
    }

    pub fn arm(&mut self, mut arm: Arm) {
        // A request for any completion outranks a later one for solicited ones.
        arm.solicited_only &= self.arm.is_none_or(|earlier| earlier.solicited_only);
        self.arm = Some(arm);
    }

    /// How many entries the armed event would announce, if one of them calls for it.
    pub fn unannounced(&self) -> Option<u32> {
        let arm = self.arm?;
        // perftest arms again before it polls, and takes a second event for a second entry.
        if (distance(self.announced.0, arm.consumer), self.announced.1) == (0, self.producer) {
            return None;
        }
        let waiting = distance(arm.consumer, self.producer);
        let latest = if arm.solicited_only { self.after_solicited } else { self.producer };
        (1..=waiting).contains(&distance(arm.consumer, latest)).then_some(waiting)
    }

    pub fn is_event_due(&self, waiting: u32) -> bool {
        let Moderation { period, count, ends_when_solicited, .. } = self.moderation;
        let is_solicited = distance(self.after_solicited, self.producer) < waiting;
        period == 0
            || (1..=waiting).contains(&count.into())
            || (ends_when_solicited && is_solicited)
    }

    /// Uses up the arm, and says which EQ gets the event.
    pub fn fire(&mut self, host: &mut dyn Host) -> Eqn {
        self.refresh_consumer(host);
        (self.arm, self.announced) = (None, (self.consumer, self.producer));
        self.eqn
    }

    pub fn period(&self) -> Instant {
        Instant::from(self.moderation.period) * 1000
    }

    pub fn restarts_period(&self) -> bool {
        self.moderation.restarts
    }

    /// Takes the fields of the context that MODIFY_CQ selects.
    pub fn modify(&mut self, selected: &[u8], context: &[u8]) {
        if cq_modify::PERIOD.get(selected) {
            self.moderation.period = cqc::CQ_PERIOD.get(context);
        }
        if cq_modify::COUNT.get(selected) {
            self.moderation.count = cqc::CQ_MAX_COUNT.get(context);
        }
        if cq_modify::PERIOD_MODE.get(selected) {
            self.moderation.restarts = cqc::CQ_PERIOD_MODE.get(context) != 0;
        }
        if cq_modify::OVERRUN.get(selected) {
            self.ignore_overrun = cqc::OI.get(context);
        }
    }

    /// Ends the old ring with a resize entry. The driver then copies what it has not yet read.
    /// False if that entry could not be written.
    pub fn resize(&mut self, host: &mut dyn Host, cqn: Cqn, entries: Entries) -> Result<bool> {
        const RESIZE_OPCODE: u8 = 5;
        ensure!(!self.is_collapsed, BadParameter, "{cqn} is collapsed");
        self.refresh_consumer(host);
        let unread = self.unread();
        let fits = unread < entries.count().min(self.entries.count());
        ensure!(fits, BadParameter, "{cqn} has {unread} unread entries");
        ensure!(!self.has_failed(), BadResourceState, "{cqn} has failed");

        let (mut marker, mut staged) = ([0; cqe64::SIZE], Vec::new());
        cqe64::OPCODE.set(&mut marker, RESIZE_OPCODE);
        self.stage(marker, false, &mut staged);
        let is_written = self.publish(host, &mut staged);
        self.entries = entries;
        // The unread entries move up by one, into the marker's place.
        self.unreported_resizes = self.unreported_resizes.wrapping_add(1);
        self.after_solicited = self.after_solicited.wrapping_add(1);
        self.arm = self.arm.map(|arm| Arm { consumer: arm.consumer.wrapping_add(1), ..arm });
        Ok(is_written)
    }

    /// Brings the context in the answer to QUERY_CQ up to date.
    pub fn describe(&mut self, host: &mut dyn Host, context: &mut [u8]) {
        self.refresh_consumer(host);
        let status = match self.fault {
            None => 0x0,
            Some(CqFault::Overrun) => 0x9,
            Some(CqFault::AccessViolation) => 0xa,
        };
        let state = match self.arm {
            Some(Arm { solicited_only: true, .. }) => 0x6,
            Some(_) => 0x9,
            None => 0xa,
        };
        cqc::STATUS.set(context, status);
        cqc::ST.set(context, state);
        cqc::CQE_SZ.set(context, (self.entries.stride > cqe64::SIZE as u32).into());
        cqc::OI.set(context, self.ignore_overrun);
        cqc::LOG_CQ_SIZE.set(context, self.entries.log_count);
        cqc::UAR_PAGE.set(context, self.uar.0);
        cqc::CC.set(context, self.is_collapsed);
        cqc::CQ_PERIOD.set(context, self.moderation.period);
        cqc::CQ_PERIOD_MODE.set(context, self.moderation.restarts.into());
        cqc::CQ_MAX_COUNT.set(context, self.moderation.count);
        cqc::SCQE_BREAK_MODERATION_EN.set(context, self.moderation.ends_when_solicited);
        cqc::C_EQN_OR_APU_ELEMENT.set(context, self.eqn.0);
        cqc::CONSUMER_COUNTER.set(context, self.consumer);
        cqc::PRODUCER_COUNTER.set(context, self.producer);
    }

    /// For a listing.
    pub fn fields(&self) -> Vec<Field> {
        vec![
            Field::number("entries", self.entries.count()),
            Field::number("produced", self.producer),
            Field::number("eq", self.eqn.0),
            Field::number("armed", self.arm.is_some()),
            Field::number("failed", self.fault.is_some()),
        ]
    }
}
