//! Completion queues: room, arming, moderation and resizing.

use std::collections::BTreeSet;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::{Field, Rule};
use wasmnic_plugin::types::Instant;

use super::eq::{CqFault, Eqs, Event};
use super::ring::{Buffer, PageQuota, Record, Ring};
use super::{distance, owner};
use crate::command::Command;
use crate::config::Feature;
use crate::devx::{self, InUmem};
use crate::error::{Refusal::*, Result, bail, ensure};
use crate::layout::{cq_modify, cqc, cqe64, create_cq_in, modify_cq_in, query_cq_out};
use crate::limits;
use crate::nic::Nic;
use crate::number::{Cqn, Eqn, Uar};
use crate::table::Table;

pub type Cqe = [u8; cqe64::SIZE];

const RESIZE_OPCODE: u8 = 5;

/// A request for one event.
#[derive(Clone, Copy)]
pub struct Arm {
    /// Any entry from this index on counts, even if it is already there.
    pub consumer: u32,
    pub solicited_only: bool,
}

/// The part of a CQ that a resize replaces.
struct Entries {
    ring: Ring,
    log_count: u8,
    /// 64 or 128. A longer entry holds its CQE at the end.
    stride: u32,
}

fn listed<'a>(context: &[u8], pages: &'a [u8]) -> Buffer<'a> {
    Buffer::listed(pages, cqc::LOG_PAGE_SIZE.get(context), cqc::PAGE_OFFSET.get(context))
}

impl Entries {
    fn new(quota: &PageQuota, context: &[u8], buffer: &Buffer) -> Result<Self> {
        ensure!(buffer.is_writable, BadParameter, "its memory is read-only");
        let log_count = cqc::LOG_CQ_SIZE.get(context);
        ensure!(log_count <= limits::LOG_CQ_SIZE, LimitExceeded, "2^{log_count} entries");
        let stride: u32 = match cqc::CQE_SZ.get(context) {
            0 => 64,
            1 => 128,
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
    fault: Option<CqFault>,
    arm: Option<Arm>,
    /// The consumer and the producer at the latest event.
    announced: (u32, u32),
    /// The index that follows the latest solicited or failed entry.
    after_solicited: u32,
    moderation: Moderation,
    event_deadline: Option<Instant>,
}

impl Cq {
    pub fn describe(&self) -> Vec<Field> {
        vec![
            Field::number("entries", self.entries.count()),
            Field::number("produced", self.producer),
            Field::number("eq", self.eqn.0),
            Field::number("armed", self.arm.is_some()),
            Field::number("failed", self.fault.is_some()),
        ]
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

    fn has_room(&mut self, host: &mut dyn Host) -> bool {
        self.ignore_overrun || self.is_collapsed || self.unread() < self.entries.count() || {
            self.refresh_consumer(host);
            self.unread() < self.entries.count()
        }
    }

    /// How many entries the armed event would announce, if one of them calls for it.
    fn unannounced(&self) -> Option<u32> {
        let arm = self.arm?;
        // perftest arms again before it polls, and takes a second event for a second entry.
        if (distance(self.announced.0, arm.consumer), self.announced.1) == (0, self.producer) {
            return None;
        }
        let waiting = distance(arm.consumer, self.producer);
        let latest = if arm.solicited_only { self.after_solicited } else { self.producer };
        (1..=waiting).contains(&distance(arm.consumer, latest)).then_some(waiting)
    }

    fn is_event_due(&self, waiting: u32) -> bool {
        let Moderation { period, count, ends_when_solicited } = self.moderation;
        let is_solicited = distance(self.after_solicited, self.producer) < waiting;
        period == 0
            || (1..=waiting).contains(&count.into())
            || (ends_when_solicited && is_solicited)
    }

    fn publish(&self, host: &mut dyn Host, staged: &[u8]) -> bool {
        let Entries { ref ring, stride, .. } = self.entries;
        if self.is_collapsed {
            return ring.publish(host, 0, &staged[staged.len() - stride as usize..], stride);
        }
        ring.publish(host, self.producer.wrapping_sub(staged.len() as u32 / stride), staged, stride)
    }

    fn fire(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn) {
        self.refresh_consumer(host);
        (self.arm, self.announced) = (None, (self.consumer, self.producer));
        eqs.post(host, self.eqn, Event::Completion(cqn));
    }

    fn fail(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn, fault: CqFault) {
        match fault {
            CqFault::Overrun => host.report(Rule::QueueOverrun, &format!("{cqn} is full")),
            CqFault::AccessViolation => {
                host.report(Rule::UnmappedDma, &format!("{cqn}: its ring is not mapped"));
            }
        }
        self.fault = Some(fault);
        eqs.broadcast(host, Event::CqError(cqn, fault));
    }
}

#[derive(Default)]
pub struct Cqs {
    pub table: Table<Cqn, Cq>,
    /// Consecutive entries of one CQ, to be published together.
    staged: Vec<u8>,
    staged_for: Option<Cqn>,
    moderated: BTreeSet<(Instant, Cqn)>,
}

impl Cqs {
    pub fn new(limit: u32) -> Self {
        Self { table: Table::limited(limit), ..Self::default() }
    }

    /// For an injected fault.
    pub fn break_down(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn) -> Result {
        self.table.get_mut(cqn)?.fault = Some(CqFault::Overrun);
        eqs.broadcast(host, Event::CqError(cqn, CqFault::Overrun));
        Ok(())
    }

    /// Stages an entry for [`Self::flush`]. False if the CQ has failed or is gone.
    pub fn push(
        &mut self,
        host: &mut dyn Host,
        eqs: &mut Eqs,
        cqn: Cqn,
        mut cqe: Cqe,
        solicited: bool,
    ) -> bool {
        if self.staged_for != Some(cqn) {
            self.flush(host, eqs);
        }
        let Some(cq) = self.table.get_mut(cqn).ok().filter(|cq| cq.fault.is_none()) else {
            return false;
        };
        if !cq.has_room(host) {
            cq.fail(host, eqs, cqn, CqFault::Overrun);
            return false;
        }
        cqe64::OWNER.set(&mut cqe, owner(cq.producer, cq.entries.log_count));
        self.staged.resize(self.staged.len() + cq.entries.stride as usize - cqe.len(), 0);
        self.staged.extend_from_slice(&cqe);
        self.staged_for = Some(cqn);
        cq.producer = cq.producer.wrapping_add(1);
        if solicited {
            cq.after_solicited = cq.producer;
        }
        true
    }

    pub fn flush(&mut self, host: &mut dyn Host, eqs: &mut Eqs) {
        let Some(cqn) = self.staged_for.take() else { return };
        if let Ok(cq) = self.table.get_mut(cqn) {
            if cq.publish(host, &self.staged) {
                self.announce(host, eqs, cqn);
            } else {
                cq.fail(host, eqs, cqn, CqFault::AccessViolation);
            }
        }
        self.staged.clear();
    }

    pub fn arm(&mut self, host: &mut dyn Host, eqs: &mut Eqs, uar: Uar, cqn: Cqn, mut arm: Arm) {
        let Some(cq) = self.table.get_mut(cqn).ok().filter(|cq| cq.uar == uar) else {
            let message = format!("a doorbell rang for {cqn}, which is not in {uar}");
            return host.report(Rule::UnknownObject, &message);
        };
        // A request for any completion outranks a later one for solicited ones.
        arm.solicited_only &= cq.arm.is_none_or(|earlier| earlier.solicited_only);
        cq.arm = Some(arm);
        self.announce(host, eqs, cqn);
    }

    /// Raises the event that an arm asked for, now or when moderation allows.
    fn announce(&mut self, host: &mut dyn Host, eqs: &mut Eqs, cqn: Cqn) {
        let Ok(cq) = self.table.get_mut(cqn) else { return };
        let Some(waiting) = cq.unannounced() else { return };
        if cq.is_event_due(waiting) {
            if let Some(deadline) = cq.event_deadline.take() {
                self.moderated.remove(&(deadline, cqn));
            }
            cq.fire(host, eqs, cqn);
        } else if cq.event_deadline.is_none() {
            let deadline = host.now() + u64::from(cq.moderation.period) * 1000;
            cq.event_deadline = Some(deadline);
            self.moderated.insert((deadline, cqn));
        }
    }

    pub fn end_moderation(&mut self, host: &mut dyn Host, eqs: &mut Eqs) {
        let now = host.now();
        while let Some(&(_, cqn)) = self.moderated.first().filter(|(due, _)| *due <= now) {
            self.moderated.pop_first();
            if let Ok(cq) = self.table.get_mut(cqn) {
                cq.event_deadline = None;
                if cq.unannounced().is_some() {
                    cq.fire(host, eqs, cqn);
                }
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.moderated.first().map(|&(deadline, _)| deadline)
    }
}

fn check_period_mode(context: &[u8]) -> Result {
    let restarts = cqc::CQ_PERIOD_MODE.get(context) != 0;
    ensure!(!restarts, BadParameter, "the moderation period cannot restart at each entry");
    Ok(())
}

pub fn create(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let context = create_cq_in::CQ_CONTEXT.of(&command.input);
    // When to compress is the device's choice, and this one never does. DPDK asks regardless of the
    // capability. The newer layout, though, also changes how plain entries are marked as new.
    let is_newer = cqc::CQE_COMP_EN.get(context) && cqc::CQE_COMPRESSION_LAYOUT.get(context) != 0;
    ensure!(!is_newer, BadParameter, "enhanced compression is not supported");
    ensure!(!cqc::APU_CQ.get(context), BadParameter, "there is no accelerator to report to");
    check_period_mode(context)?;
    let (input, holds) = (&command.input, &mut command.holds);
    let buffer = if create_cq_in::CQ_UMEM_VALID.get(input) {
        let (id, offset) =
            (create_cq_in::CQ_UMEM_ID.get(input), create_cq_in::CQ_UMEM_OFFSET.get(input));
        InUmem { id, offset }.buffer(nic, holds)?
    } else {
        listed(context, create_cq_in::PAS.onwards(input))
    };
    let umem = cqc::DBR_UMEM_VALID.get(context).then(|| cqc::DBR_UMEM_ID.get(context));
    let cq = Cq {
        entries: Entries::new(&nic.ring_pages, context, &buffer)?,
        record: Record::first_word(devx::record(nic, holds, umem, cqc::DBR_ADDR.get(context))?),
        uar: nic.uars.known(cqc::UAR_PAGE.get(context))?,
        eqn: holds.add(&nic.eqs.table, cqc::C_EQN_OR_APU_ELEMENT.get(context))?,
        producer: 0,
        consumer: 0,
        unreported_resizes: 0,
        ignore_overrun: cqc::OI.get(context),
        is_collapsed: cqc::CC.get(context),
        fault: None,
        arm: None,
        announced: (0, 0),
        after_solicited: 0,
        moderation: Moderation {
            period: cqc::CQ_PERIOD.get(context),
            count: cqc::CQ_MAX_COUNT.get(context),
            ends_when_solicited: cqc::SCQE_BREAK_MODERATION_EN.get(context),
        },
        event_deadline: None,
    };
    let cqn = nic.cqs.table.insert(cq)?;
    command.created_with(&mut nic.cqs.table, cqn, create_cq_in::CQ_CONTEXT)
}

pub fn destroy(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let cqn = command.object();
    if let Some(deadline) = nic.cqs.table.remove(cqn)?.event_deadline {
        nic.cqs.moderated.remove(&(deadline, cqn));
    }
    Ok(())
}

pub fn modify(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const CHANGE: u16 = 0;
    const RESIZE: u16 = 1;
    let cqn = command.object();
    let context = modify_cq_in::CQ_CONTEXT.of(&command.input);
    match command.op_mod() {
        CHANGE => {
            let cq = nic.cqs.table.get_mut(cqn)?;
            let selected = modify_cq_in::MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT.of(&command.input);
            if cq_modify::PERIOD_MODE.get(selected) {
                check_period_mode(context)?;
            }
            if cq_modify::PERIOD.get(selected) {
                cq.moderation.period = cqc::CQ_PERIOD.get(context);
            }
            if cq_modify::COUNT.get(selected) {
                cq.moderation.count = cqc::CQ_MAX_COUNT.get(context);
            }
            if cq_modify::OVERRUN.get(selected) {
                cq.ignore_overrun = cqc::OI.get(context);
            }
            nic.cqs.announce(host, &mut nic.eqs, cqn);
            Ok(())
        }
        RESIZE => {
            nic.config.require(Feature::CqResize)?;
            let is_raw = modify_cq_in::CQ_UMEM_VALID.get(&command.input);
            ensure!(!is_raw, BadParameter, "a CQ cannot move to a umem");
            let buffer = listed(context, modify_cq_in::PAS.onwards(&command.input));
            resize(nic, host, cqn, Entries::new(&nic.ring_pages, context, &buffer)?)?;
            let kept = nic.cqs.table.context_mut(cqn)?;
            cqc::LOG_PAGE_SIZE.copy(context, kept);
            cqc::PAGE_OFFSET.copy(context, kept);
            Ok(())
        }
        other => bail!(BadParameter, "unknown modifier {other}"),
    }
}

/// Ends the old ring with a resize entry. The driver then copies what it has not yet read.
fn resize(nic: &mut Nic, host: &mut dyn Host, cqn: Cqn, entries: Entries) -> Result {
    let cq = nic.cqs.table.get_mut(cqn)?;
    ensure!(!cq.is_collapsed, BadParameter, "{cqn} is collapsed");
    cq.refresh_consumer(host);
    let unread = cq.unread();
    let fits = unread < entries.count().min(cq.entries.count());
    ensure!(fits, BadParameter, "{cqn} has {unread} unread entries");

    let mut marker = [0; cqe64::SIZE];
    cqe64::OPCODE.set(&mut marker, RESIZE_OPCODE);
    // The marker is no completion, so it must not use up the arm.
    let arm = cq.arm.take();
    let ended = nic.cqs.push(host, &mut nic.eqs, cqn, marker, false);
    nic.cqs.flush(host, &mut nic.eqs);
    ensure!(ended, BadResourceState, "{cqn} has failed");

    let cq = nic.cqs.table.get_mut(cqn)?;
    cq.entries = entries;
    // The unread entries move up by one, into the marker's place.
    cq.unreported_resizes = cq.unreported_resizes.wrapping_add(1);
    cq.after_solicited = cq.after_solicited.wrapping_add(1);
    cq.arm = arm.map(|arm| Arm { consumer: arm.consumer.wrapping_add(1), ..arm });
    Ok(())
}

pub fn query(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let cqn = command.object();
    let context = query_cq_out::CQ_CONTEXT.of_mut(&mut command.output);
    context.copy_from_slice(nic.cqs.table.context(cqn)?);
    let cq = nic.cqs.table.get_mut(cqn)?;
    cq.refresh_consumer(host);
    let status = match cq.fault {
        None => 0x0,
        Some(CqFault::Overrun) => 0x9,
        Some(CqFault::AccessViolation) => 0xa,
    };
    let state = match cq.arm {
        Some(Arm { solicited_only: true, .. }) => 0x6,
        Some(_) => 0x9,
        None => 0xa,
    };
    cqc::STATUS.set(context, status);
    cqc::ST.set(context, state);
    cqc::CQE_SZ.set(context, (cq.entries.stride > cqe64::SIZE as u32).into());
    cqc::OI.set(context, cq.ignore_overrun);
    cqc::LOG_CQ_SIZE.set(context, cq.entries.log_count);
    cqc::UAR_PAGE.set(context, cq.uar.0);
    cqc::CC.set(context, cq.is_collapsed);
    cqc::CQ_PERIOD.set(context, cq.moderation.period);
    cqc::CQ_MAX_COUNT.set(context, cq.moderation.count);
    cqc::SCQE_BREAK_MODERATION_EN.set(context, cq.moderation.ends_when_solicited);
    cqc::C_EQN_OR_APU_ELEMENT.set(context, cq.eqn.0);
    cqc::CONSUMER_COUNTER.set(context, cq.consumer);
    cqc::PRODUCER_COUNTER.set(context, cq.producer);
    Ok(())
}
