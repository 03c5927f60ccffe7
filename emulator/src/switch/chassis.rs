//! The switch as a whole: frames come in past its faults and its observers.

use anyhow::{Result, ensure};

use super::drops::DropCause;
use super::fabric::Fabric;
use super::faults::WireFaults;
use super::link::LinkSpec;
use super::observers::{ArrivalObserver, Observer, Observers};
use super::port::Attachment;
use super::transit::Hop;
use crate::base::ids::{Nanos, PortId};
use crate::base::record::Record;
use crate::base::trace::Tracer;
use crate::fault::{Effect, Rule, WireFault};
use crate::journal::Tape;
use crate::net::{Frame, Mac, Recipe};

/// After this, a frame that nothing has overtaken goes on.
const LONGEST_REORDER: Nanos = 10_000_000;

#[derive(Default)]
pub struct Switch {
    pub(super) fabric: Fabric,
    faults: WireFaults,
    observers: Observers,
}

impl Switch {
    pub fn add_outside_port(&mut self, name: &str, link: Option<LinkSpec>) -> PortId {
        self.fabric.add_port(name, Attachment::Outside { is_stalled: false }, link)
    }

    pub fn use_virtual_time(&mut self, seed: u64) {
        self.fabric.use_virtual_time(seed);
    }

    pub fn learn(&mut self, source: Mac, port: PortId) {
        self.fabric.learn(source, port);
    }

    pub fn on_frame(&mut self, observer: Option<Observer>) {
        self.observers.capture = observer;
    }

    pub fn on_trace(&mut self, tracer: Option<Tracer>) {
        self.observers.tracer = tracer;
    }

    pub fn follow(&mut self, tape: Tape) {
        self.observers.tape = tape;
    }

    pub fn on_arrival(&mut self, observer: ArrivalObserver) {
        self.fabric.on_arrival(observer);
    }

    pub fn find(&self, name: &str) -> Option<PortId> {
        self.fabric.ports().iter().position(|port| port.name == name).map(PortId)
    }

    pub fn port_count(&self) -> usize {
        self.fabric.ports().len()
    }

    pub fn describe(&self) -> Vec<Record> {
        self.fabric.ports().iter().map(|port| port.describe(self.fabric.now())).collect()
    }

    pub fn set_link(&mut self, port: PortId, up: bool) {
        self.fabric[port].pace.down_until = if up { 0 } else { Nanos::MAX };
        self.fabric.stir(port);
    }

    pub fn count_drops(&mut self, port: PortId, cause: DropCause, frames: u64) {
        self.fabric[port].counters.drops.add(cause, frames);
    }

    pub fn add_fault(&mut self, rule: Rule, fault: WireFault) -> Result<()> {
        if let Some(sender) = &fault.sender {
            ensure!(self.find(sender).is_some(), "`port` names no NIC or port: {sender}");
        }
        ensure!(
            !matches!(fault.effect, Effect::Set { .. }) || any_recipe(&self.fabric).is_some(),
            "this `effect` must mend the ICRC, and no NIC's ICRC plugin declares a recipe"
        );
        self.faults.add(rule, fault);
        Ok(())
    }

    pub fn remove_fault(&mut self, id: u32) {
        self.faults.remove(id);
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.faults.rules()
    }

    pub fn advance(&mut self, now: Nanos) {
        self.fabric.advance(now);
    }

    /// When to call [`Self::advance`].
    pub fn deadline(&self) -> Option<Nanos> {
        self.fabric.deadline()
    }

    /// When the thread that tends the switch and the outside ports is next needed.
    pub fn next_tending(&self) -> Option<Nanos> {
        let has_news = self.fabric.outside_has_news() || self.fabric.stirred_count() > 0;
        if has_news { Some(0) } else { self.deadline() }
    }

    pub fn forget_outside_news(&mut self) {
        self.fabric.forget_outside_news();
    }

    /// Has a NIC woken, which something other than the switch has given work.
    pub fn stir(&mut self, port: PortId) {
        self.fabric.stir(port);
    }

    /// The NICs that the caller must wake.
    pub fn take_stirred(&mut self) -> Vec<PortId> {
        self.fabric.take_stirred(0).collect()
    }

    pub fn has_credit(&self, from: PortId, frame: &[u8]) -> bool {
        self.fabric.has_credit(from, Mac::destination_of(frame))
    }

    /// Whether a frame from an outside port may enter now.
    pub fn takes(&self, from: PortId, frame: &[u8]) -> bool {
        self.has_credit(from, frame) && self.fabric.link_takes_more(from)
    }

    pub fn inject(&mut self, from: PortId, bytes: &[u8]) {
        let frame = self.fabric[from].pool.copy_of(bytes);
        self.forward(frame);
    }

    /// Offers an outside port's frames in order, until `take` declines one.
    pub fn collect(&mut self, port: PortId, mut take: impl FnMut(&[u8]) -> bool) {
        while self.fabric[port].inbox.oldest().is_some_and(|frame| take(frame)) {
            let frame = self.fabric.take(port).expect("it was just shown");
            self.fabric.recycle(frame);
        }
        self.fabric.set_stalled(port, self.fabric[port].inbox.len() > 0);
    }

    /// Sends a frame as if the port had, past all rules.
    pub fn insert(&mut self, from: PortId, bytes: &[u8], note: &str) {
        let frame = self.fabric[from].pool.copy_of(bytes);
        self.observe(&frame, note);
        self.fabric.leave(frame, self.fabric.now());
    }

    #[inline(always)]
    pub(super) fn forward(&mut self, frame: Frame) {
        self.fabric[frame.sender()].counters.frames_in += 1;
        if self.faults.is_empty() {
            self.observe(&frame, "");
            self.fabric.leave(frame, self.fabric.now());
        } else {
            self.forward_through_faults(frame);
        }
    }

    fn forward_through_faults(&mut self, mut frame: Frame) {
        let (from, now, fabric) = (frame.sender(), self.fabric.now(), &self.fabric);
        let recipe = || fabric[from].icrc.as_ref().or_else(|| any_recipe(fabric));
        let fate = self.faults.apply(&fabric[from].name, &mut frame, recipe);
        self.observe(&frame, &fate.notes.join("; "));

        let fabric = &mut self.fabric;
        if fate.outage > 0 {
            fabric[from].pace.down_until = fabric[from].pace.down_until.max(now + fate.outage);
        }
        if fate.dropped {
            fabric.drop_at(from, DropCause::Fault, frame);
        } else if fate.reordered && fabric[from].held_back.is_none() {
            fabric[from].held_back = fabric.postpone(now + LONGEST_REORDER, Hop::Leaving, frame);
        } else if fate.delay > 0 {
            fabric.postpone(now + fate.delay, Hop::Leaving, frame);
        } else {
            fabric.leave(frame, now);
            fabric[from].held_back.take().inspect(|&ticket| fabric.resume(ticket, now));
        }
        for (note, bytes) in fate.followers {
            self.insert(from, &bytes, &note);
        }
    }

    #[inline(always)]
    fn observe(&mut self, frame: &Frame, note: &str) {
        self.observers.show(self.fabric.now(), &self.fabric[frame.sender()].name, frame, note);
    }
}

fn any_recipe(fabric: &Fabric) -> Option<&Recipe> {
    fabric.ports().iter().find_map(|port| port.icrc.as_ref())
}
