//! An InfiniBand packet crosses a switch, by the tables that the subnet manager has written.

use wasmnic_spec::infiniband::{FIRST_MULTICAST_LID, lrh};

use super::drops::DropCause;
use super::fabric::Fabric;
use super::wire::{Journey, Trail};
use crate::base::ids::{Nanos, PortId};
use crate::base::limits;
use crate::net::{Dcb, Frame, LinkLayer};
use crate::subnet::{Datagram, Exit};

impl Fabric {
    #[inline(always)]
    pub fn relay(&mut self, entrance: PortId, frame: Frame, mut trail: Trail, now: Nanos) {
        let (switch, number) = (self[entrance].switch, self.subnet.ends[entrance.0].number);
        trail.relays += 1;
        let exit = match number > 0 && trail.relays <= limits::RELAYS {
            true => self.subnet.switches[switch].0.take(number, &frame),
            false => Exit::Nowhere,
        };
        match exit {
            Exit::Port(exit) => self.let_out(entrance, exit, frame, trail, now),
            Exit::Group(group) => self.spread(entrance, group, frame, trail, now),
            Exit::Agents => self.serve(entrance, frame, trail, now),
            Exit::Nowhere => self.drop_at(entrance, DropCause::NoDestination, frame),
        }
    }

    #[inline(always)]
    fn let_out(&mut self, entrance: PortId, exit: u8, frame: Frame, trail: Trail, now: Nanos) {
        let switch = self[entrance].switch;
        let (switch, ports) = &mut self.subnet.switches[switch];
        let to = ports.get(usize::from(exit).wrapping_sub(1)).copied();
        let Some(to) = to.filter(|_| switch.lets_out(exit, &frame)) else {
            let cause = to.map_or(DropCause::NoDestination, |_| DropCause::LinkDown);
            return self.drop_at(to.unwrap_or(entrance), cause, frame);
        };
        let lid = lrh::DLID.get(&frame);
        if lid < FIRST_MULTICAST_LID && self[to].trunk().is_none() {
            self.subnet.note_owner(lid, to);
        }
        match self[to].lack_of_room(&frame) {
            Some(cause) => self.drop_at(to, cause, frame),
            None if self.is_instant => self.deliver(to, frame),
            None => {
                let priority = Dcb::lane_of(&frame);
                let is_lossless = priority.index() == 0;
                let journey = Journey { frame, priority, is_lossless, to, flow: 0, trail };
                self.queue_at(entrance, to, journey, now);
            }
        }
    }

    #[inline(never)]
    fn spread(&mut self, entrance: PortId, group: u16, frame: Frame, mut trail: Trail, now: Nanos) {
        let switch = self[entrance].switch;
        if !trail.is_first_copy_at(switch) {
            return self.drop_at(entrance, DropCause::NoDestination, frame);
        }
        let (number, mut share) = (self.subnet.ends[entrance.0].number, frame.shares());
        for exit in self.subnet.switches[switch].0.members(group, number) {
            self.let_out(entrance, exit, share(), trail.clone(), now);
        }
        self.recycle(frame);
    }

    #[inline(never)]
    fn serve(&mut self, entrance: PortId, mut frame: Frame, trail: Trail, now: Nanos) {
        let (switch, number) = (self[entrance].switch, self.subnet.ends[entrance.0].number);
        let (covered, found) = frame.split_last_chunk_mut().expect("the link has checked it");
        let is_good = self.any_recipe().is_some_and(|recipe| recipe.checksum(covered) == *found);
        let served = is_good.then(|| self.subnet.switches[switch].0.serve(number, &frame));
        let Some((datagram, exit, is_answer)) = served.flatten() else {
            return self.drop_at(entrance, DropCause::NoDestination, frame);
        };
        self.recycle(frame);
        self.originate(entrance, (&datagram, is_answer), exit, trail, now);
        for number in self.subnet.switches[switch].0.take_retrainings() {
            let port = self.subnet.switches[switch].1[usize::from(number) - 1];
            self.retrain(port, now);
        }
    }

    /// Sends a packet of the switch that `beside` is a port of. Observers are shown one that is new.
    pub fn originate(
        &mut self,
        beside: PortId,
        (datagram, is_new): (&Datagram, bool),
        exit: Exit,
        trail: Trail,
        now: Nanos,
    ) {
        let (Exit::Port(exit), Some(recipe)) = (exit, self.any_recipe()) else { return };
        let frame = Frame::unpooled(beside, datagram.packet(recipe).into());
        if is_new {
            let (port, observers, topology) = self.observed(beside);
            observers.show(now, topology.name(port.switch), (LinkLayer::Infiniband, &frame), "");
        }
        self.let_out(beside, exit, frame, trail, now);
    }
}
