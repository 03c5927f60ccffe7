//! Event queues, and the interrupts that announce their entries.

use std::collections::VecDeque;

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::keys::PageFault;

use super::ring::{Buffer, Ring};
use super::{distance, owner};
use crate::command::Command;
use crate::error::{Refusal::*, Result, ensure};
use crate::layout::*;
use crate::limits;
use crate::nic::Nic;
use crate::number::{Cqn, Eqn, Qpn, Rqn, Uar};
use crate::rdma::paging;
use crate::table::Table;

const ARMED: u8 = 0x9;
const FIRED: u8 = 0xa;

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Completion(Cqn),
    CqError(Cqn, CqFault),
    Qp(Qpn, QpEvent),
    /// An Ethernet send queue failed.
    SqFatal(Qpn),
    SrqLimit(Rqn),
    /// The driver is to give this many pages, or to take them back if it is negative.
    Pages(i32),
    DctDrained(Qpn),
    PageFault(PageFault),
    Port {
        up: bool,
    },
    Commands {
        slots: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum CqFault {
    Overrun = 1,
    AccessViolation = 2,
}

#[derive(Clone, Copy, Debug)]
pub enum QpEvent {
    Established = 0x02,
    Fatal = 0x05,
    InvalidRequest = 0x10,
    AccessViolation = 0x11,
    LastWqe = 0x13,
}

impl Event {
    fn event_type(self) -> u8 {
        match self {
            Self::Completion(_) => 0x00,
            Self::CqError(..) => 0x04,
            Self::Qp(_, event) => event as u8,
            Self::SqFatal(_) => QpEvent::Fatal as u8,
            Self::SrqLimit(_) => 0x14,
            Self::DctDrained(_) => 0x1c,
            Self::Pages(_) => 0x0b,
            Self::PageFault(_) => 0x0c,
            Self::Port { .. } => 0x09,
            Self::Commands { .. } => 0x0a,
        }
    }

    fn encode(self) -> [u8; eqe::SIZE] {
        const QUEUE_TYPE_RQ: u8 = 1;
        const QUEUE_TYPE_SQ: u8 = 2;
        const PORT_DOWN: u8 = 1;
        const PORT_ACTIVE: u8 = 4;

        let mut entry = [0; eqe::SIZE];
        eqe::EVENT_TYPE.set(&mut entry, self.event_type());
        let data = eqe::EVENT_DATA.of_mut(&mut entry);
        match self {
            Self::Completion(cqn) => eqe_comp::CQN.set(data, cqn.0),
            Self::CqError(cqn, fault) => {
                eqe_cq_err::CQN.set(data, cqn.0);
                eqe_cq_err::SYNDROME.set(data, fault as u8);
            }
            Self::Qp(qpn, _) => eqe_qp_srq::QP_SRQ_N.set(data, qpn.0),
            Self::SrqLimit(rqn) => {
                // DEVX finds the subscribers of an RMP by this type.
                eqe_qp_srq::TYPE.set(data, QUEUE_TYPE_RQ);
                eqe_qp_srq::QP_SRQ_N.set(data, rqn.0);
            }
            Self::Pages(count) => eqe_page_req::NUM_PAGES.set(data, count.cast_unsigned()),
            Self::SqFatal(sqn) => {
                eqe_qp_srq::TYPE.set(data, QUEUE_TYPE_SQ);
                eqe_qp_srq::QP_SRQ_N.set(data, sqn.0);
            }
            Self::DctDrained(dctn) => eqe_dct::DCTN.set(data, dctn.0),
            Self::PageFault(fault) => {
                paging::encode(fault, data);
                eqe::EVENT_SUB_TYPE.set(&mut entry, paging::MEMORY_SCHEME);
            }
            Self::Port { up } => {
                port_state_change_event::PORT_NUM.set(data, 1);
                eqe::EVENT_SUB_TYPE.set(&mut entry, if up { PORT_ACTIVE } else { PORT_DOWN });
            }
            Self::Commands { slots } => eqe_cmd::VECTOR.set(data, slots),
        }
        entry
    }
}

pub struct Eq {
    ring: Ring,
    log_size: u8,
    uar: Uar,
    vector: u16,
    /// Bit `n` stands for event type `n`.
    subscriptions: u64,
    producer: u32,
    consumer: u32,
    armed: bool,
    /// Hardware would overrun a full ring, and the driver would wait for the lost events for ever.
    backlog: VecDeque<Event>,
}

impl Eq {
    fn subscribes_to(&self, event: Event) -> bool {
        self.subscriptions & 1 << event.event_type() != 0
    }

    fn unread(&self) -> u32 {
        distance(self.consumer, self.producer)
    }

    fn drain_backlog(&mut self, host: &mut dyn Host, eqn: Eqn) {
        while self.unread() < 1 << self.log_size
            && let Some(event) = self.backlog.pop_front()
        {
            let mut entry = event.encode();
            eqe::OWNER.set(&mut entry, owner(self.producer, self.log_size));
            if !self.ring.publish(host, self.producer, &entry, eqe::SIZE as u32) {
                host.report(Rule::UnmappedDma, &format!("{eqn}: its ring is not mapped"));
            }
            self.producer = self.producer.wrapping_add(1);
        }
    }
}

pub struct Eqs {
    pub table: Table<Eqn, Eq>,
    /// The vectors to raise when the current call ends, as a bit each.
    due: u64,
}

impl Default for Eqs {
    fn default() -> Self {
        Self { table: Table::public(1 << limits::LOG_EQS), due: 0 }
    }
}

const _: () = assert!(1 << limits::LOG_EQS <= u64::BITS);

impl Eqs {
    pub fn post(&mut self, host: &mut dyn Host, eqn: Eqn, event: Event) {
        match self.table.get_mut(eqn) {
            Ok(eq) if eq.backlog.len() < limits::EQ_BACKLOG => eq.backlog.push_back(event),
            _ => {
                return host
                    .report(Rule::QueueOverrun, &format!("{eqn} is full, and loses {event:?}"));
            }
        }
        self.advance(host, eqn);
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
        match self.table.get_mut(eqn) {
            Ok(eq) if eq.uar == uar => {
                eq.consumer = consumer;
                eq.armed |= arm;
            }
            _ => {
                return host.report(
                    Rule::UnknownObject,
                    &format!("a doorbell rang for {eqn}, which is not in {uar}"),
                );
            }
        }
        self.advance(host, eqn);
    }

    /// Handlers stop after a budget and arm again, so an arm with entries unread fires too.
    fn advance(&mut self, host: &mut dyn Host, eqn: Eqn) {
        let Ok(eq) = self.table.get_mut(eqn) else { return };
        eq.drain_backlog(host, eqn);
        if eq.armed && eq.unread() > 0 {
            eq.armed = false;
            self.due |= 1 << eq.vector;
        }
    }

    pub fn next_interrupt(&mut self) -> Option<u16> {
        let vector = (self.due != 0).then(|| self.due.trailing_zeros())?;
        self.due ^= 1 << vector;
        Some(vector as u16)
    }
}

pub fn create(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    ensure!(!command.uid().is_user(), BadParameter, "only the kernel may create EQs");
    let context = create_eq_in::EQ_CONTEXT_ENTRY.of(&command.input);
    let (log_size, vector) = (eqc::LOG_EQ_SIZE.get(context), eqc::INTR.get(context));
    ensure!(log_size <= limits::LOG_CQ_SIZE, LimitExceeded, "2^{log_size} entries");
    ensure!(vector < 1 << limits::LOG_EQS, BadParameter, "there is no vector {vector}");
    let pages = create_eq_in::PAS.onwards(&command.input);
    let buffer =
        Buffer::listed(pages, eqc::LOG_PAGE_SIZE.get(context), eqc::PAGE_OFFSET.get(context));
    let eq = Eq {
        ring: buffer.ring(&nic.ring_pages, 0, log_size + eqe::SIZE.ilog2() as u8)?,
        log_size,
        uar: nic.uars.known(eqc::UAR_PAGE.get(context))?,
        vector,
        subscriptions: create_eq_in::EVENT_BITMASK.get(&command.input),
        producer: 0,
        consumer: 0,
        armed: false,
        backlog: VecDeque::new(),
    };
    let eqn = nic.eqs.table.insert(eq)?;
    command.created_with(&mut nic.eqs.table, eqn, create_eq_in::EQ_CONTEXT_ENTRY)
}

pub fn destroy(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    nic.eqs.table.remove(command.object())?;
    Ok(())
}

pub fn query(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let eqn = command.object();
    let eq = nic.eqs.table.get(eqn)?;
    query_eq_out::EVENT_BITMASK.set(&mut command.output, eq.subscriptions);
    let context = query_eq_out::EQ_CONTEXT_ENTRY.of_mut(&mut command.output);
    context.copy_from_slice(nic.eqs.table.context(eqn)?);
    eqc::ST.set(context, if eq.armed { ARMED } else { FIRED });
    eqc::CONSUMER_COUNTER.set(context, eq.consumer);
    eqc::PRODUCER_COUNTER.set(context, eq.producer);
    Ok(())
}
