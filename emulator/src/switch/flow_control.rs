//! Pause frames: a switch sends them when a queue is long, and a NIC when a buffer is.

use std::mem;

use super::events::Event;
use super::fabric::Fabric;
use super::port::{Attachment, Port};
use super::wire::WireId;
use crate::base::ids::{Nanos, PortId};
use crate::net::{FlowControlCounts, Frame, LinkLayer, Mac, Pause, Priority, PrioritySet};
use crate::wit::priorities::Pausing;

/// A locally administered address, to which a port adds its number.
const SWITCH_ADDRESSES: u64 = 0x0200_0000_0000;
const LONGEST: u16 = u16::MAX;

/// The port that a wire belongs to, and its position in that port's arrays.
fn place(wire: WireId) -> (PortId, usize) {
    match wire {
        WireId::Up(port) => (port, 0),
        WireId::Down(port) => (port, 1),
    }
}

impl Fabric {
    /// The queue at `exit` is long, and a frame for it has come in at `entrance`.
    pub fn hold_sender(&mut self, entrance: PortId, exit: PortId, priority: Priority, now: Nanos) {
        let senders = &mut self[exit].pausing.senders[priority.index()];
        if !senders.contains(&entrance) {
            senders.push(entrance);
            self.want_pause(self.feeder(entrance), priority, true, now);
        }
    }

    /// A frame has left at `exit`.
    pub fn free_senders(&mut self, exit: PortId, now: Nanos) {
        let Some(enough) = self[exit].down.spec().map(|link| link.resumes_at()) else { return };
        for priority in Priority::all() {
            let Port { pausing, down, .. } = &mut self[exit];
            let senders = &mut pausing.senders[priority.index()];
            if !senders.is_empty() && down.queued_bytes(priority.into()) <= enough {
                for entrance in mem::take(senders) {
                    self.want_pause(self.feeder(entrance), priority, false, now);
                }
            }
        }
    }

    /// Counts a frame in its NIC's buffer, and returns whether it fits.
    pub fn buffer(&mut self, id: PortId, frame: &Frame, now: Nanos) -> bool {
        let Port { dcb, pausing, down, .. } = &mut self[id];
        if dcb.buffers.is_empty() || down.spec().is_none() {
            return true;
        }
        let priority = dcb.classify(frame);
        let Some((position, buffer)) = dcb.buffer(priority) else { return true };
        let bytes = pausing.buffered[position].saturating_add(frame.len() as u32);
        if buffer.bytes.is_some_and(|size| bytes > size) {
            pausing.discards[priority.index()] += 1;
            pausing.has_news = true;
            self.stir(id);
            return false;
        }
        pausing.buffered[position] = bytes;
        let is_new = pausing.wanted[place(WireId::Down(id)).1][priority.index()] == 0;
        if bytes > buffer.pause_at && dcb.asks.covers(priority) && is_new {
            self.want_pause(WireId::Down(id), priority, true, now);
        }
        true
    }

    /// The NIC has taken frames from its inbox.
    #[inline]
    pub fn empty_buffers(&mut self, id: PortId) {
        if self.is_instant || self[id].pausing.buffered == [0; _] {
            return;
        }
        let Port { dcb, pausing, inbox, .. } = &mut self[id];
        pausing.buffered = [0; _];
        for frame in inbox.frames().filter(|frame| !frame.stays_inside()) {
            if let Some((position, _)) = dcb.buffer(dcb.classify(frame)) {
                pausing.buffered[position] += frame.len() as u32;
            }
        }
        let wire = WireId::Down(id);
        let has_room = |priority| {
            dcb.buffer(priority).is_none_or(|(at, buffer)| pausing.buffered[at] <= buffer.resume_at)
        };
        let paused = Priority::all().filter(|it| pausing.wanted[place(wire).1][it.index()] > 0);
        for priority in paused.filter(|&it| has_room(it)).collect::<PrioritySet>().iter() {
            self.want_pause(wire, priority, false, self.now);
        }
    }

    /// One more queue wants a wire paused, or one less.
    fn want_pause(&mut self, wire: WireId, priority: Priority, wants: bool, now: Nanos) {
        let (port, side) = place(wire);
        let wanted = &mut self[port].pausing.wanted[side][priority.index()];
        *wanted = if wants { *wanted + 1 } else { *wanted - 1 };
        if *wanted == u16::from(wants) {
            self.ask(wire, priority, now);
        }
    }

    pub fn refresh(&mut self, wire: WireId, priority: Priority, now: Nanos) {
        let (port, side) = place(wire);
        let pausing = &mut self[port].pausing;
        pausing.refreshing[side].set(priority, false);
        if pausing.wanted[side][priority.index()] > 0 {
            self.ask(wire, priority, now);
        }
    }

    /// Sends the frame that says whether a wire is to be paused now.
    fn ask(&mut self, wire: WireId, priority: Priority, now: Nanos) {
        let ((id, side), refresh) = (place(wire), now + self[wire].pause_time(LONGEST / 2));
        let Port { dcb, pausing, .. } = &mut self[id];
        let style = if wire == WireId::Up(id) { dcb.obeys } else { dcb.asks };
        let only = (style != Pausing::WholeLink).then_some(priority);
        let mut covered = only.map_or(PrioritySet::ALL, PrioritySet::from).iter();
        let stops = covered.any(|it| pausing.wanted[side][it.index()] > 0);
        if stops && !pausing.refreshing[side].contains(priority) {
            pausing.refreshing[side].set(priority, true);
            self.events.add(refresh, Event::Refresh(wire, priority));
        }

        let pause = Pause::new(only, if stops { LONGEST } else { 0 });
        let (way_back, length) = self.show(wire, pause, now);
        match self[way_back].arrival_of_control(now, length) {
            arrival if arrival == now => self.obey(wire, pause, now),
            arrival => self.events.add(arrival, Event::Pause(wire, pause)),
        }
    }

    /// Shows observers the frame that pauses a wire. Returns the wire that it takes, and its length.
    fn show(&mut self, wire: WireId, pause: Pause, now: Nanos) -> (WireId, usize) {
        let (id, way_back) = match wire {
            WireId::Up(port) => (port, WireId::Down(port)),
            WireId::Down(port) => (self[port].trunk().unwrap_or(port), self.feeder(port)),
        };
        // InfiniBand's credits act much like pauses, and no capture has them.
        if self.link_layer == LinkLayer::Infiniband {
            return (way_back, 0);
        }
        let (port, observers, topology) = self.observed(id);
        let own = Mac(SWITCH_ADDRESSES | id.0 as u64);
        let (sender, source, note) = match (&port.attachment, way_back) {
            (Attachment::Nic { address, .. }, WireId::Up(_)) => {
                (&*port.name, *address, String::new())
            }
            (Attachment::Trunk(_), _) => (&*port.name, own, String::new()),
            _ => (topology.name(port.switch), own, format!("to {}", port.name)),
        };
        let frame = port.pool.copy_of(&pause.frame(source));
        observers.show(now, sender, (LinkLayer::Ethernet, &frame), &note);
        let length = frame.len();
        port.pool.recycle(frame);
        (way_back, length)
    }

    pub fn obey(&mut self, wire: WireId, pause: Pause, now: Nanos) {
        self.is_instant = false;
        self[wire].obey(now, pause);
        self.tell_of_pause(wire);
        self.drive(wire, now);
    }

    pub fn tell_of_pause(&mut self, wire: WireId) {
        let (port, _) = place(wire);
        self[port].pausing.has_news = true;
        self.stir(port);
    }

    /// If they have changed since the NIC last asked.
    #[inline]
    pub fn take_flow_control_counts(&mut self, id: PortId) -> Option<Box<FlowControlCounts>> {
        let (now, Port { pausing, up, down, .. }) = (self.now, &mut self[id]);
        mem::take(&mut pausing.has_news).then(|| {
            let (sent, received) = (down.pauses(now), up.pauses(now));
            Box::new(FlowControlCounts { sent, received, discards: pausing.discards })
        })
    }
}
