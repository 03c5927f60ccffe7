//! Everything native about one NIC: the tables that its device plugin fills, and pending work.

use std::collections::VecDeque;
use std::{fmt, mem};

use rustc_hash::FxHashMap;

use super::congestion::Congestion;
use super::counters::Counters;
use super::debugging::Debugging;
use super::dma::Dma;
use super::dynamic::Responders;
use super::ethernet::Ethernet;
use super::keys::Keys;
use super::port::Port;
use super::queue_pair::QueuePair;
use super::receive::Inbound;
use super::receive_queue::ReceiveQueues;
use super::reports::Reports;
use super::steering::Steering;
use super::virtqueues::Virtqueues;
use crate::LogLimit;
use crate::ids::{Nanos, Qpn};
use crate::memory::GuestMemory;
use crate::plugin::wit::transport;

#[derive(Default)]
pub struct Hardware {
    // What outlasts a reset.
    pub name: String,
    pub memory: GuestMemory,
    pub vectors: u16,
    pub raise_interrupt: Option<Box<dyn FnMut(u16) + Send>>,
    pub log_limit: LogLimit,
    pub now: Nanos,
    pub has_link: bool,
    pub debugging: Debugging,

    // What the device sets up.
    pub keys: Keys,
    pub qps: FxHashMap<Qpn, Box<QueuePair>>,
    pub management_qp: Option<Qpn>,
    pub receive_queues: ReceiveQueues,
    pub steering: Steering,
    pub port: Port,
    pub counters: Counters,
    pub virtqueues: Virtqueues,

    // Work in progress.
    pub agenda: Agenda,
    /// Fetched and not yet completed, on all queue pairs.
    pub requests: usize,
    pub inbound: Inbound,
    pub responders: Responders,
    pub ethernet: Ethernet,
    pub transport_events: Vec<transport::Event>,
    pub transport_timer: Option<Nanos>,
    pub congestion: Congestion,
    pub reports: Reports,
    pub device_timer: Option<Nanos>,
}

impl Hardware {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), has_link: true, ..Self::default() }
    }

    pub fn clear(&mut self) {
        let old = mem::take(self);
        *self = Self {
            name: old.name,
            memory: old.memory,
            vectors: old.vectors,
            raise_interrupt: old.raise_interrupt,
            log_limit: old.log_limit,
            now: old.now,
            has_link: old.has_link,
            debugging: old.debugging,
            ..Self::default()
        };
        self.memory.set_own(0).expect("nothing is allocated");
    }

    /// After the cable or the port has changed.
    pub fn follow_link(&mut self) {
        self.counters.link.follow(self.has_link && self.port.enabled);
    }

    pub fn dma(&self) -> Dma<'_> {
        Dma::new(&self.keys, &self.memory)
    }

    /// Leaves out packets that wait to be sent, since it is the link that says when they can go.
    pub fn deadline(&self) -> Option<Nanos> {
        if self.pending_events() > self.agenda.len(Task::Send) {
            return Some(0);
        }
        let timers = [
            self.transport_timer,
            self.device_timer,
            self.receive_queues.deadline(),
            self.congestion.deadline(),
        ];
        timers.into_iter().flatten().min()
    }

    pub fn pending_events(&self) -> usize {
        self.agenda.0.iter().map(VecDeque::len).sum::<usize>()
            + self.transport_events.len()
            + self.congestion.events.len()
            + self.inbound.held.released.len()
            + self.reports.len()
    }

    /// For what a guest or a peer can cause at will.
    #[cold]
    pub fn warn(&mut self, message: fmt::Arguments) {
        if self.log_limit.allow() {
            log::warn!("{}: {message}", self.name);
        }
    }
}

/// What a queue pair can be waiting for its turn at.
#[derive(Clone, Copy)]
pub enum Task {
    Fetch,
    Start,
    Send,
}

/// For each task, the queue pairs that wait for it, first come first served.
#[derive(Default)]
pub struct Agenda([VecDeque<Qpn>; 3]);

impl Agenda {
    #[inline]
    pub fn add(&mut self, task: Task, qp: &mut QueuePair) {
        if !mem::replace(&mut qp.on_agenda[task as usize], true) {
            self.0[task as usize].push_back(qp.number);
        }
    }

    pub fn len(&self, task: Task) -> usize {
        self.0[task as usize].len()
    }

    /// Takes one off the list. It may have been destroyed since it was added.
    #[inline]
    pub fn next<'a>(
        &mut self,
        task: Task,
        qps: &'a mut FxHashMap<Qpn, Box<QueuePair>>,
    ) -> Option<&'a mut QueuePair> {
        let qp = qps.get_mut(&self.0[task as usize].pop_front()?)?;
        mem::take(&mut qp.on_agenda[task as usize]).then_some(qp)
    }
}
