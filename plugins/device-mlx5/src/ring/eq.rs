//! An event queue: its entries, those that wait for room, and when it interrupts.

use std::collections::VecDeque;

use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::producer::{Phase, Producer};
use firmware::quota::Quota;
use mlx5_layout::{eqc, eqe, query_eq_out};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use super::buffer::Buffer;
use super::event::Event;
use super::index::distance;
use crate::base::limits;
use crate::base::number::{Eqn, Uar};

const ARMED: u8 = 0x9;
const FIRED: u8 = 0xa;

pub struct Eq {
    entries: Producer,
    uar: Uar,
    vector: u16,
    /// Bit `n` stands for event type `n`.
    subscriptions: u64,
    consumer: u32,
    armed: bool,
    /// Hardware would overrun a full ring, and the driver would wait for the lost events for ever.
    backlog: VecDeque<Event>,
    /// The latest event was lost, and the checker knows.
    is_losing: bool,
}

impl Eq {
    pub const BACKLOG_BYTES: usize = limits::EQ_BACKLOG * size_of::<Event>();

    pub fn new(
        quota: &Quota,
        context: &[u8],
        pages: &[u8],
        uar: Uar,
        subscriptions: u64,
    ) -> Result<Self> {
        let (log_size, vector) = (eqc::LOG_EQ_SIZE.get(context), eqc::INTR.get(context));
        ensure!(log_size <= limits::LOG_CQ_SIZE, LimitExceeded, "2^{log_size} entries");
        ensure!(vector < 1 << limits::LOG_EQS, BadParameter, "there is no vector {vector}");
        let buffer =
            Buffer::listed(pages, eqc::LOG_PAGE_SIZE.get(context), eqc::PAGE_OFFSET.get(context));
        let ring = buffer.ring(quota, 0, log_size + eqe::SIZE.ilog2() as u8)?;
        Ok(Self {
            entries: Producer::new(ring, eqe::SIZE as u32, Phase::new(eqe::OWNER, false))?,
            uar,
            vector,
            subscriptions,
            consumer: 0,
            armed: false,
            backlog: VecDeque::new(),
            is_losing: false,
        })
    }

    pub fn is_in(&self, uar: Uar) -> bool {
        self.uar == uar
    }

    pub fn subscribes_to(&self, event: Event) -> bool {
        self.subscriptions & 1 << event.event_type() != 0
    }

    fn unread(&self) -> u32 {
        distance(self.consumer, self.entries.index())
    }

    pub fn enqueue(&mut self, host: &mut dyn Host, eqn: Eqn, event: Event) {
        let was_losing =
            std::mem::replace(&mut self.is_losing, self.backlog.len() == limits::EQ_BACKLOG);
        if !self.is_losing {
            self.backlog.push_back(event);
        } else if !was_losing {
            host.report(Rule::QueueOverrun, &format!("{eqn} is full, and loses {event:?}"));
        }
    }

    pub fn ring(&mut self, consumer: u32, arm: bool) {
        self.consumer = consumer;
        self.armed |= arm;
    }

    /// Whether an event waits, and the ring has room for it.
    pub fn can_write(&self) -> bool {
        !self.backlog.is_empty() && self.unread() < self.entries.capacity()
    }

    /// Moves events to the ring, and takes each off the budget.
    pub fn write(&mut self, host: &mut dyn Host, eqn: Eqn, budget: &mut u32) {
        while *budget > 0
            && self.can_write()
            && let Some(event) = self.backlog.pop_front()
        {
            if !self.entries.push(host, &mut event.encode()) {
                host.report(Rule::UnmappedDma, &format!("{eqn}: its ring is not mapped"));
            }
            *budget -= 1;
        }
    }

    /// Uses up the arm, and gives the vector to raise. Handlers stop after a budget and arm again,
    /// so an arm with entries unread fires too.
    pub fn fire(&mut self) -> Option<u16> {
        let fires = self.armed && self.unread() > 0;
        self.armed &= !fires;
        fires.then_some(self.vector)
    }

    /// Brings the answer to QUERY_EQ up to date.
    pub fn describe(&self, output: &mut [u8]) {
        query_eq_out::EVENT_BITMASK.set(output, self.subscriptions);
        let context = query_eq_out::EQ_CONTEXT_ENTRY.of_mut(output);
        eqc::ST.set(context, if self.armed { ARMED } else { FIRED });
        eqc::CONSUMER_COUNTER.set(context, self.consumer);
        eqc::PRODUCER_COUNTER.set(context, self.entries.index());
    }
}
