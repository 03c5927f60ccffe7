//! The switch as a whole: frames come in past its faults and its observers.

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::carriage::LARGE_PACKET_BYTES;
use super::drops::DropCause;
use super::fabric::Fabric;
use super::faults::WireFaults;
use super::link::LinkSpec;
use super::observers::{ArrivalObserver, Observer};
use super::port::Attachment;
use super::topology::{CableSpec, FabricSpec, Topology};
use crate::base::ids::{Nanos, PortId};
use crate::base::limits;
use crate::base::record::Record;
use crate::base::trace::Tracer;
use crate::fault::{Effect, Rule, WireFault};
use crate::journal::Tape;
use crate::net::{Frame, LinkLayer, Mac};

/// After this, a frame that nothing has overtaken goes on.
const LONGEST_REORDER: Nanos = 10_000_000;

#[derive(Default)]
pub struct Switch {
    pub(super) fabric: Fabric,
    faults: WireFaults,
}

impl Switch {
    pub fn link_layer(&self) -> LinkLayer {
        self.fabric.link_layer
    }

    /// The first port decides.
    pub fn set_link_layer(&mut self, link_layer: LinkLayer) -> Result<()> {
        let own = self.link_layer();
        ensure!(
            self.port_count() == 0 || own == link_layer,
            "the switch is {own}, not {link_layer}"
        );
        self.fabric.link_layer = link_layer;
        Ok(())
    }

    pub fn add_outside_port(&mut self, name: &str, link: Option<LinkSpec>) -> PortId {
        self.fabric.add_port(name, Attachment::Outside { is_stalled: false }, link)
    }

    /// Puts several switches in place of the one. It comes once, after all other ports.
    pub fn wire(&mut self, FabricSpec { switches, homes, cables }: FabricSpec) -> Result<()> {
        let ends = cables.iter().flat_map(|cable| &cable.ends).map(|(switch, _)| switch);
        let is_whole = homes.len() == self.port_count()
            && (1..=limits::SWITCHES).contains(&switches.len())
            && cables.len() <= limits::CABLES
            && homes.iter().chain(ends).all(|&switch| switch < switches.len());
        ensure!(is_whole, "the fabric is too large, or names what does not exist");
        let fabric = &mut self.fabric;
        (0..).zip(homes).for_each(|(port, switch)| fabric[PortId(port)].switch = switch);
        for CableSpec { ends, link } in cables {
            let first = fabric.ports().len();
            for ((switch, name), peer) in ends.into_iter().zip([first + 1, first]) {
                let port = fabric.add_port(&name, Attachment::Trunk(PortId(peer)), link);
                fabric[port].switch = switch;
            }
        }
        (fabric.topology, fabric.is_instant) = (Topology::new(switches), false);
        fabric.find_ways();
        fabric.build_subnet();
        Ok(())
    }

    /// The links with a rate on one of the shortest ways between two ports.
    pub fn links_between(&self, from: PortId, to: PortId) -> Vec<LinkSpec> {
        self.fabric.links_between(from, to)
    }

    pub fn use_virtual_time(&mut self, seed: u64) {
        (self.fabric.random, self.fabric.timer_slack) = (Rng::with_seed(seed), 0);
    }

    pub fn learn(&mut self, source: Mac, port: PortId) {
        self.fabric.learn(source, port);
    }

    pub fn on_frame(&mut self, observer: Option<Observer>) {
        self.fabric.observers.capture = observer;
    }

    pub fn on_trace(&mut self, tracer: Option<Tracer>) {
        self.fabric.observers.tracer = tracer;
    }

    pub fn follow(&mut self, tape: Tape) {
        self.fabric.observers.tape = tape;
    }

    pub fn on_arrival(&mut self, observer: ArrivalObserver) {
        self.fabric.observers.arrivals = Some(observer);
    }

    pub fn find(&self, name: &str) -> Option<PortId> {
        self.fabric.ports().iter().position(|port| port.name == name).map(PortId)
    }

    /// As `find`, but not for a port between switches.
    pub fn find_sender(&self, name: &str) -> Option<PortId> {
        self.find(name).filter(|&port| self.fabric[port].trunk().is_none())
    }

    pub fn port_count(&self) -> usize {
        self.fabric.ports().len()
    }

    pub fn describe(&self) -> Vec<Record> {
        let fabric = &self.fabric;
        let describe =
            |port: PortId| fabric[port].describe(fabric.now, &fabric[fabric.feeder(port)]);
        (0..self.port_count()).map(PortId).map(describe).collect()
    }

    pub fn set_link(&mut self, port: PortId, up: bool) {
        let down_until = if up { 0 } else { Nanos::MAX };
        self.fabric[port].down_until = down_until;
        self.fabric.stir(port);
        if let Some(peer) = self.fabric[port].trunk() {
            self.fabric[peer].down_until = down_until;
            self.fabric.find_ways();
        }
        self.fabric.train(port, self.fabric.now);
    }

    pub fn count_drops(&mut self, port: PortId, cause: DropCause, frames: u64) {
        self.fabric[port].counters.drops.add(cause, frames);
    }

    pub fn add_fault(&mut self, rule: Rule, fault: WireFault) -> Result<()> {
        if let Some(sender) = &fault.sender {
            ensure!(self.find_sender(sender).is_some(), "`port` names no NIC or port: {sender}");
        }
        ensure!(
            !matches!(fault.effect, Effect::Set { .. }) || self.fabric.any_recipe().is_some(),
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
        self.fabric.events.next_time()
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
        self.fabric.has_credit(from, self.link_layer().destination_of(frame))
    }

    /// Whether a frame from an outside port may enter now.
    pub fn takes(&mut self, from: PortId, frame: &[u8]) -> bool {
        let port = &self.fabric[from];
        let is_held = port.up.is_full() || port.up.paused().contains(port.dcb.classify(frame));
        !is_held && self.has_credit(from, frame) && self.fabric.room(from) >= LARGE_PACKET_BYTES
    }

    pub fn inject(&mut self, from: PortId, bytes: &[u8]) {
        let frame = self.fabric[from].pool.copy_of(bytes);
        self.forward(frame);
    }

    /// Offers an outside port's frames in order, until `take` declines one.
    pub fn collect(&mut self, port: PortId, mut take: impl FnMut(&[u8]) -> bool) {
        while self.fabric[port].inbox.frames().next().is_some_and(|frame| take(frame)) {
            let frame = self.fabric.take(port).expect("it was just shown");
            self.fabric.recycle(frame);
        }
        self.fabric.set_stalled(port, self.fabric[port].inbox.len() > 0);
    }

    /// Sends a frame as if the port had, past all rules.
    pub fn insert(&mut self, from: PortId, bytes: &[u8], note: &str) {
        let frame = self.fabric[from].pool.copy_of(bytes);
        self.observe(&frame, note);
        self.fabric.leave(frame, self.fabric.now);
    }

    #[inline(always)]
    pub(super) fn forward(&mut self, frame: Frame) {
        self.fabric[frame.sender()].counters.frames_in += 1;
        if self.faults.is_empty() {
            self.observe(&frame, "");
            self.fabric.leave(frame, self.fabric.now);
        } else {
            self.forward_through_faults(frame);
        }
    }

    fn forward_through_faults(&mut self, mut frame: Frame) {
        let (from, now, fabric) = (frame.sender(), self.fabric.now, &self.fabric);
        let recipe = || fabric[from].icrc.as_ref().or_else(|| fabric.any_recipe());
        let fate = self.faults.apply(&fabric[from].name, (fabric.link_layer, &mut frame), recipe);
        self.observe(&frame, &fate.notes.join("; "));

        let fabric = &mut self.fabric;
        if fate.outage > 0 {
            fabric[from].down_until = fabric[from].down_until.max(now + fate.outage);
            fabric.train(from, now);
        }
        if fate.dropped {
            fabric.drop_at(from, DropCause::Fault, frame);
        } else if fate.reordered && fabric[from].held_back.is_none() {
            fabric[from].held_back = fabric.delay(frame, now + LONGEST_REORDER);
        } else if fate.delay > 0 {
            fabric.delay(frame, now + fate.delay);
        } else {
            fabric.leave(frame, now);
            fabric[from].held_back.inspect(|&ticket| fabric.release(from, ticket, now));
        }
        for (note, bytes) in fate.followers {
            self.insert(from, &bytes, &note);
        }
    }

    #[inline(always)]
    fn observe(&mut self, frame: &Frame, note: &str) {
        let (now, link_layer) = (self.fabric.now, self.link_layer());
        let (port, observers, _) = self.fabric.observed(frame.sender());
        observers.show(now, &port.name, (link_layer, frame), note);
    }
}
