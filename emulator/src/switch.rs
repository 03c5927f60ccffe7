//! A learning Ethernet switch, with a bounded queue of frames for each port.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;
use wasmnic_spec::inet::ethernet;

use crate::ids::Nanos;
use crate::net::{Frame, FramePool, Mac};

/// Twice the window of the built-in transport, since an outside peer cannot hold a sender back.
const QUEUE_FRAMES: usize = 2048;
/// What a NIC takes from outside in one round. Few, so that they are still in cache.
const ROUND_FRAMES: usize = 128;
const LEARNED_ADDRESSES: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortId(usize);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attachment {
    Nic,
    Outside,
}

pub(crate) type Observer = Box<dyn FnMut(&str, Duration, &[u8]) + Send>;

struct Port {
    name: String,
    attachment: Attachment,
    queue: VecDeque<Frame>,
    dropped: u64,
}

impl Port {
    fn is_full(&self) -> bool {
        self.queue.len() >= QUEUE_FRAMES
    }

    fn count_drop(&mut self) {
        self.dropped += 1;
        if self.dropped.is_power_of_two() {
            log::debug!("{}: the port is full; {} frames dropped so far", self.name, self.dropped);
        }
    }
}

#[derive(Default)]
pub(crate) struct Switch {
    ports: Vec<Port>,
    learned: FxHashMap<Mac, PortId>,
    pub pool: FramePool,
    pub observer: Option<Observer>,
    pub now: Nanos,
}

impl Switch {
    pub fn add_port(&mut self, name: &str, attachment: Attachment) -> PortId {
        self.ports.push(Port { name: name.into(), attachment, queue: VecDeque::new(), dropped: 0 });
        PortId(self.ports.len() - 1)
    }

    /// How many more frames the port's NIC may send now.
    pub fn room(&self, _from: PortId) -> usize {
        usize::MAX
    }

    /// When `room` will next be above zero, if that is known.
    pub fn ready_at(&self, _from: PortId) -> Option<Nanos> {
        Some(0)
    }

    /// Whether a frame from outside should wait for the next round.
    pub fn is_busy_towards(&self, destination: Mac) -> bool {
        let port = self.learned.get(&destination).map(|port| &self.ports[port.0]);
        port.is_some_and(|to| to.attachment == Attachment::Nic && to.queue.len() >= ROUND_FRAMES)
    }

    /// Unicast to a NIC is never dropped. Its queue stays short because it is emptied in each
    /// round, and a sender's frames beyond its share of a round wait in that sender's own queue.
    pub fn forward(&mut self, from: PortId, frame: Frame) {
        self.observe(from, &frame);
        self.learn(Mac(ethernet::SOURCE.get(&frame)), from);
        match self.learned.get(&Mac::destination_of(&frame)) {
            Some(&to) if to == from => self.pool.recycle(frame),
            Some(&to) => {
                let port = &mut self.ports[to.0];
                if port.attachment == Attachment::Nic || !port.is_full() {
                    port.queue.push_back(frame);
                } else {
                    port.count_drop();
                    self.pool.recycle(frame);
                }
            }
            None => {
                for to in (0..self.ports.len()).map(PortId).filter(|&to| to != from) {
                    self.copy_to(to, &frame, None);
                }
                self.pool.recycle(frame);
            }
        }
    }

    /// Hands a NIC a frame of its own, which never reaches the wire.
    pub fn loop_back(&mut self, port: PortId, frame: Frame) {
        self.observe(port, &frame);
        self.ports[port.0].queue.push_back(frame);
    }

    pub fn copy_to(&mut self, port: PortId, frame: &[u8], loopback_domain: Option<u32>) {
        let port = &mut self.ports[port.0];
        if port.is_full() {
            return port.count_drop();
        }
        let mut copy = self.pool.take();
        copy.append(frame);
        copy.loopback_domain = loopback_domain;
        port.queue.push_back(copy);
    }

    pub fn waiting(&self, port: PortId) -> &VecDeque<Frame> {
        &self.ports[port.0].queue
    }

    pub fn take(&mut self, port: PortId) -> Option<Frame> {
        self.ports[port.0].queue.pop_front()
    }

    pub fn discard(&mut self, port: PortId, frames: usize) {
        let queue = &mut self.ports[port.0].queue;
        queue.drain(..frames.min(queue.len())).for_each(|frame| self.pool.recycle(frame));
    }

    fn learn(&mut self, source: Mac, port: PortId) {
        if source.is_group() || self.learned.get(&source) == Some(&port) {
            return;
        }
        if self.learned.len() == LEARNED_ADDRESSES {
            self.learned.clear();
        }
        self.learned.insert(source, port);
    }

    fn observe(&mut self, from: PortId, frame: &[u8]) {
        if let Some(observer) = &mut self.observer {
            observer(&self.ports[from.0].name, Duration::from_nanos(self.now), frame);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(switch: &mut Switch, from: PortId, source: u64, destination: u64) {
        let mut frame = switch.pool.take();
        frame.append(&[0; 60]);
        ethernet::SOURCE.set(&mut frame, source);
        ethernet::DESTINATION.set(&mut frame, destination);
        switch.forward(from, frame);
    }

    fn three_ports() -> (Switch, [PortId; 3]) {
        let mut switch = Switch::default();
        let kinds = [Attachment::Nic, Attachment::Nic, Attachment::Outside];
        let ports = kinds.map(|attachment| switch.add_port("port", attachment));
        (switch, ports)
    }

    #[test]
    fn unknown_addresses_flood_and_learned_ones_do_not() {
        let (mut switch, ports) = three_ports();
        send(&mut switch, ports[0], 0xa, 0xb);
        assert_eq!(ports.map(|port| switch.waiting(port).len()), [0, 1, 1]);
        send(&mut switch, ports[1], 0xb, 0xa);
        assert_eq!(ports.map(|port| switch.waiting(port).len()), [1, 1, 1]);
    }

    #[test]
    fn unicast_is_dropped_at_a_full_outside_port_and_never_at_a_nic() {
        let (mut switch, ports) = three_ports();
        send(&mut switch, ports[1], 0xb, 0xb);
        send(&mut switch, ports[2], 0xc, 0xc);
        (0..QUEUE_FRAMES + 5).for_each(|_| send(&mut switch, ports[0], 0xa, 0xb));
        (0..QUEUE_FRAMES + 5).for_each(|_| send(&mut switch, ports[0], 0xa, 0xc));
        assert!(switch.is_busy_towards(Mac(0xb)) && !switch.is_busy_towards(Mac(0xc)));
        assert_eq!(switch.ports[1].dropped, 0);
        assert_eq!((switch.waiting(ports[2]).len(), switch.ports[2].dropped), (QUEUE_FRAMES, 5));
    }
}
