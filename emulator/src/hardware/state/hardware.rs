//! The tables of one NIC, and what of them outlasts a reset.

use std::mem;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::base::ids::{Nanos, Qpn, QueueId, earlier};
use crate::base::record::Record;
use crate::hardware::eswitch::{Port, Steering, Vports};
use crate::hardware::inbound::{Delivery, KnownPeers, Merger, Run, Runs};
use crate::hardware::queues::{
    Agenda, Briefing, Congestion, QueuePair, QueuePairs, Rates, ReceiveQueues, Responders,
    STAND_IN, Scheduler, Tags, Task,
};
use crate::hardware::report::{Counters, DeviceFaults, Diagnostics, Reports};
use crate::journal::Tape;
use crate::journal::entry::Output;
use crate::memory::{BackedBar, Dma, GuestMemory, Keys, Virtqueues};
use crate::net::{Dcb, FlowControlCounts, Frame, Ip, LinkLayer, PrioritySet};
use crate::wit::DropCause;
use crate::wit::counters::LinkCounters;
use crate::wit::device::Event;
use crate::wit::eswitch::Family;
use crate::wit::receive_queues::{Packing, ReceiveQueue};
use crate::wit::telemetry::Reading;

#[derive(Default)]
pub struct Hardware {
    // What outlasts a reset.
    pub(super) now: Nanos,
    pub(super) memory: GuestMemory,
    pub(super) diagnostics: Diagnostics,
    faults: DeviceFaults,
    vectors: u16,
    raise_interrupt: Option<Box<dyn FnMut(u16) + Send>>,
    has_cable: bool,
    has_link: bool,
    /// How often an InfiniBand port has asked for its link to be trained.
    pub(super) retrainings: u32,
    pub(super) vports: Vports,
    flow_control: Box<FlowControlCounts>,

    // What the device sets up.
    pub(super) keys: Keys,
    pub(super) qps: QueuePairs,
    pub(super) management_qp: Option<Qpn>,
    pub(super) subnet_qp: Option<Qpn>,
    pub(super) receive_queues: ReceiveQueues,
    pub(super) tags: Tags,
    pub(super) steering: Steering,
    pub(super) port: Port,
    pub(super) scheduler: Scheduler,
    pub(super) rates: Rates,
    pub(super) counters: Counters,
    pub(super) known_peers: KnownPeers,
    backed_bar: BackedBar,
    virtqueues: Virtqueues,

    // Work in progress.
    pub(super) agenda: Agenda,
    /// Fetched and not yet completed, on all queue pairs.
    pub(super) requests: usize,
    pub(super) briefing: Briefing,
    pub(super) congestion: Congestion,
    pub(super) responders: Responders,
    pub(super) runs: Runs,
    pub(super) merger: Merger,
    pub(super) deliveries: Vec<Delivery>,
    pub(super) reports: Reports,
}

impl Hardware {
    pub fn new(name: &str, vectors: u16, family: Family, link_layer: LinkLayer) -> Self {
        let (diagnostics, vports) = (Diagnostics::of(name), Vports::of(family));
        let new = Self::on(link_layer);
        Self { diagnostics, vectors, has_cable: true, has_link: true, vports, ..new }
    }

    fn on(link_layer: LinkLayer) -> Self {
        let mut new = Self { port: Port::on(link_layer), ..Self::default() };
        if link_layer == LinkLayer::Infiniband {
            new.set_dcb(Dcb::of_infiniband().into());
        }
        new
    }

    pub fn link_layer(&self) -> LinkLayer {
        self.port.link_layer()
    }

    #[inline(always)]
    pub fn tape(&self) -> &Tape {
        self.memory.tape()
    }

    pub fn reset(&mut self) {
        let old = mem::replace(self, Self::on(self.link_layer()));
        (self.now, self.memory, self.diagnostics) = (old.now, old.memory, old.diagnostics);
        (self.faults, self.vectors, self.raise_interrupt) =
            (old.faults, old.vectors, old.raise_interrupt);
        (self.has_link, self.flow_control) = (old.has_link, old.flow_control);
        (self.has_cable, self.vports, self.retrainings) =
            (old.has_cable, old.vports, old.retrainings);
        self.vports.reset();
        self.memory.set_own(0).expect("nothing is allocated");
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// Threads read the clock before they get their turn, so it can seem to go back.
    #[inline]
    pub fn advance(&mut self, now: Nanos) {
        self.now = self.now.max(now);
    }

    /// Leaves out packets that wait to be sent, since it is the link that says when they can go.
    #[inline]
    pub fn deadline(&self) -> Option<Nanos> {
        let has_answers = self.port.adapter.as_ref().is_some_and(|it| it.has_datagrams());
        if self.pending_events() > 0 || has_answers || self.vports.has_any_to_wake() {
            return Some(0);
        }
        let receiving = earlier(self.receive_queues.deadline(), self.merger.deadline());
        earlier(
            earlier(self.briefing.timer(), self.reports.timer()),
            earlier(receiving, earlier(self.congestion.deadline(), self.rates.deadline())),
        )
    }

    /// When it next has something to send at a priority that is not paused.
    #[inline]
    pub fn sends_at(&self, paused: PrioritySet) -> Option<Nanos> {
        self.scheduler.ready_at(self.agenda.sending().without(paused))
    }

    #[inline]
    pub fn dcb(&self) -> &Arc<Dcb> {
        self.scheduler.dcb()
    }

    pub fn set_dcb(&mut self, dcb: Arc<Dcb>) {
        self.counters.link().classify_by(dcb.clone());
        self.scheduler = Scheduler::new(dcb);
    }

    pub fn link_counters(&mut self) -> LinkCounters {
        self.counters.link().read(&self.flow_control)
    }

    #[inline]
    fn pending_events(&self) -> usize {
        self.new_work()
            + self.briefing.len()
            + self.congestion.pending_events()
            + self.runs.released()
            + self.reports.len()
    }

    #[inline]
    fn new_work(&self) -> usize {
        self.agenda.len(Task::Fetch) + self.agenda.len(Task::Start)
    }

    /// All that a plugin could pile up.
    pub fn backlog(&self) -> usize {
        self.pending_events() + self.agenda.len(Task::Send) + self.agenda.len(Task::AwaitCredit)
    }

    /// Whether the next round would only answer packets and complete requests, with tables that
    /// the guest has not made slow.
    pub fn has_only_quick_work(&self, now: Nanos) -> bool {
        self.new_work() == 0
            && self.reports.timer().is_none_or(|deadline| deadline > now)
            && self.keys.are_coarse()
            && self.steering.is_small()
            && self.faults.armed().next().is_none()
    }

    /// Counts a match of a device's fault, and returns whether that fires.
    pub fn fires(&mut self, id: u32) -> bool {
        self.faults.fire(id).inspect(|rule| self.diagnostics.note_hit(self.now, rule)).is_some()
    }

    pub fn on_interrupt(&mut self, raise: Box<dyn FnMut(u16) + Send>) {
        self.raise_interrupt = Some(raise);
    }

    pub fn interrupt(&mut self, vector: u16) -> Result<()> {
        ensure!(vector < self.vectors, "it raised vector {vector}, which it lacks");
        self.tape().output(|| Output::Interrupt { vector });
        self.raise_interrupt.iter_mut().for_each(|raise| raise(vector));
        Ok(())
    }

    #[inline]
    pub fn has_link(&self) -> bool {
        self.has_link
    }

    #[inline]
    pub fn has_cable(&self) -> bool {
        self.has_cable
    }

    /// Also follows what its manager and its functions have changed.
    #[inline]
    pub fn follow_cable(&mut self, has_cable: bool, counts: Option<Box<FlowControlCounts>>) {
        let has_link = has_cable && self.vports.is_let_through();
        self.has_cable = has_cable;
        if self.vports.has_functions() {
            self.vports.changed_functions().for_each(|it| self.reports.raise(Event::Function(it)));
        }
        counts.into_iter().for_each(|counts| self.flow_control = counts);
        if mem::replace(&mut self.has_link, has_link) != has_link {
            self.reports.raise(Event::Link(has_link));
            self.counters.link().follow(has_link && self.port.is_enabled());
        }
    }

    #[cold]
    pub(super) fn drop_frame(&mut self, cause: DropCause, frame: Frame) -> Frame {
        self.counters.count_drops(cause, 1);
        frame
    }

    pub fn enable_port(&mut self, enabled: bool) {
        self.retrainings =
            self.retrainings.wrapping_add((self.port.is_enabled() && !enabled).into());
        self.port.set_enabled(enabled);
        self.counters.link().follow(self.has_link && enabled);
    }

    pub fn put_receive_queue(&mut self, id: QueueId, settings: ReceiveQueue) -> bool {
        self.receive_queues.put(id, settings, self.now, &mut self.reports)
    }

    pub fn set_packing(&mut self, id: QueueId, packing: Packing) -> Result<()> {
        self.receive_queues.set_packing(id, packing)
    }

    /// An error is the device's fault.
    pub fn enable_tags(&mut self, id: QueueId) -> Result<()> {
        ensure!(self.receive_queues.settings(id).is_some(), "it named no receive queue");
        self.tags.enable(id);
        Ok(())
    }

    pub fn remove_receive_queue(&mut self, id: QueueId) {
        self.tags.disable(id);
        self.receive_queues.remove(id, self.now, &mut self.reports);
    }

    #[inline]
    pub fn trace(&self, event: &str, fields: impl FnOnce() -> Record) {
        self.diagnostics.trace(self.now, event, fields);
    }

    #[inline(always)]
    pub fn dma(&self) -> Dma<'_> {
        Dma::new(&self.keys, &self.memory)
    }

    /// A queue pair changes only through this type's methods.
    #[inline]
    pub fn qp(&self, number: Qpn) -> Option<&QueuePair> {
        self.qps.get(&number).map(|qp| &**qp)
    }

    pub fn describe_qp(&self, number: Qpn) -> Option<Record> {
        self.qp(number).map(|qp| qp.describe().join(self.congestion.describe(qp)))
    }

    pub fn readings(&self, number: Qpn) -> Vec<(&str, f64)> {
        self.qp(number).map(|qp| self.congestion.readings(qp)).unwrap_or_default()
    }

    pub fn publish(&mut self, algorithm: usize, reading: Reading) {
        if let Some(qp) = self.qps.get_mut(&Qpn(reading.qp)) {
            Congestion::publish(algorithm, qp, reading);
        }
    }

    pub fn qp_numbers(&self) -> impl Iterator<Item = Qpn> {
        self.qps.keys().copied().filter(|&number| number != STAND_IN)
    }

    #[inline]
    pub fn run(&self, id: u32) -> Option<Run> {
        self.runs.get(id)
    }

    pub fn sender_of(&self, run: Run) -> Ip {
        self.runs.first(run).source()
    }

    pub fn hold(&mut self, run: Run) -> bool {
        self.runs.hold(run)
    }

    pub fn virtqueues(&mut self) -> (&mut Virtqueues, &GuestMemory) {
        (&mut self.virtqueues, &self.memory)
    }
}

/// Lends out a table that keeps its own invariants, and that no other depends on.
macro_rules! lend {
    ($($table:ident: $kind:ty),*) => {
        impl Hardware {$(
            #[inline(always)]
            pub fn $table(&mut self) -> &mut $kind {
                &mut self.$table
            }
        )*}
    };
}

lend! {
    memory: GuestMemory,
    keys: Keys,
    tags: Tags,
    rates: Rates,
    known_peers: KnownPeers,
    backed_bar: BackedBar,
    port: Port,
    steering: Steering,
    vports: Vports,
    congestion: Congestion,
    counters: Counters,
    reports: Reports,
    diagnostics: Diagnostics,
    faults: DeviceFaults
}
