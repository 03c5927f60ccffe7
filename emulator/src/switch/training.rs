//! An InfiniBand link comes up when its cable is in and both ends want it, and then waits for the
//! subnet manager.

use super::events::Event;
use super::fabric::Fabric;
use super::subnet::Subnet;
use super::wire::Trail;
use crate::base::ids::{Nanos, PortId};
use crate::net::LinkLayer;

impl Fabric {
    /// After a change of the ports, which come before all traffic.
    pub fn build_subnet(&mut self) {
        if self.link_layer == LinkLayer::Infiniband {
            self.subnet = Subnet::new(self.ports(), &self.topology);
            (0..self.ports().len()).for_each(|port| self.train(PortId(port), self.now));
        }
    }

    /// Takes a NIC's side of its link. Returns which of the link's lives this is, unless it is down.
    #[inline]
    pub fn take_offer(&mut self, port: PortId, offer: Option<u32>) -> Option<u32> {
        let end = self.subnet.ends.get_mut(port.0)?;
        if std::mem::replace(&mut end.offer, offer) != offer {
            self.retrain(port, self.now);
        }
        let end = &self.subnet.ends[port.0];
        end.is_up.then_some(end.trainings)
    }

    /// Follows a change of the cable.
    pub fn train(&mut self, port: PortId, now: Nanos) {
        self.settle_link(port, false, now);
    }

    /// Takes the link down, and up again if it may be.
    pub fn retrain(&mut self, port: PortId, now: Nanos) {
        self.settle_link(port, true, now);
    }

    fn settle_link(&mut self, port: PortId, must_go_down: bool, now: Nanos) {
        let Some(was_up) = self.subnet.ends.get(port.0).map(|end| end.is_up) else { return };
        let (far, down_until) = (self[port].trunk(), self[port].down_until);
        let ends = || far.into_iter().chain([port]);
        let is_willing = |id: PortId| {
            let number = self.subnet.ends[id.0].number;
            number > 0 && !self.subnet.switches[self[id].switch].0.is_disabled(number)
        };
        let has_peer = far.is_some() || self.subnet.ends[port.0].offer.is_some();
        let is_up = down_until <= now && has_peer && ends().all(is_willing);
        if (now + 1..Nanos::MAX).contains(&down_until) {
            self.events.add(down_until, Event::Train(port));
        }
        let (goes_down, comes_up) =
            (was_up && (must_go_down || !is_up), is_up && (must_go_down || !was_up));
        for (happens, is_up) in [(goes_down, false), (comes_up, true)] {
            ends().filter(|_| happens).for_each(|id| self.set_end(id, is_up));
        }
        ends().filter(|_| goes_down || comes_up).for_each(|id| self.send_trap(id, now));
    }

    fn set_end(&mut self, port: PortId, is_up: bool) {
        let (switch, end) = (self[port].switch, &mut self.subnet.ends[port.0]);
        (end.is_up, end.trainings) = (is_up, end.trainings.wrapping_add(is_up.into()));
        self.subnet.switches[switch].0.follow_link(end.number, is_up);
        self.stir(port);
    }

    /// It is sent once. If it is lost, the manager's next sweep finds the change.
    fn send_trap(&mut self, port: PortId, now: Nanos) {
        let switch = self[port].switch;
        let (switch, _) = &mut self.subnet.switches[switch];
        if let Some(trap) = switch.trap() {
            let exit = switch.exit_for(trap.path.destination_lid);
            self.originate(port, (&trap, true), exit, Trail::default(), now);
        }
    }
}
