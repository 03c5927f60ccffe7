//! All ports, their inboxes, and who must be woken. The files that import this move frames
//! between them.

use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::atomic::Ordering;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::drops::DropCause;
use super::events::Events;
use super::link::LinkSpec;
use super::observers::Observers;
use super::port::{Attachment, Port};
use super::subnet::Subnet;
use super::topology::Topology;
use super::wire::{Wire, WireId};
use crate::base::ids::{Nanos, PortId};
use crate::net::{Frame, LinkLayer, Mac, Recipe, Station};

const REAL_TIMER_SLACK: Nanos = 200_000;

pub(super) struct Fabric {
    ports: Vec<Port>,
    pub link_layer: LinkLayer,
    pub topology: Topology,
    /// Empty on Ethernet.
    pub subnet: Subnet,
    pub learned: FxHashMap<Mac, PortId>,
    /// The latest frame's port, source and destination, and where it went.
    pub latest_route: Option<((PortId, Mac, Mac), PortId)>,
    /// There is one switch, no link has a rate, and none has been paused. So no frame waits for one.
    pub is_instant: bool,
    pub events: Events,
    /// The last that a delayed frame got.
    pub ticket: u64,
    pub random: Rng,
    /// How late a sender's timer may fire. It gives its link enough to bridge that.
    pub timer_slack: Nanos,
    pub observers: Observers,
    pub now: Nanos,
    /// The NICs that have news, and have yet to be woken.
    stirred: Vec<PortId>,
    outside_has_news: bool,
}

impl Default for Fabric {
    fn default() -> Self {
        Self {
            ports: Vec::new(),
            link_layer: LinkLayer::Ethernet,
            topology: Topology::default(),
            subnet: Subnet::default(),
            learned: FxHashMap::default(),
            latest_route: None,
            is_instant: true,
            events: Events::default(),
            ticket: 0,
            random: Rng::with_seed(0),
            timer_slack: REAL_TIMER_SLACK,
            observers: Observers::default(),
            now: 0,
            stirred: Vec::new(),
            outside_has_news: false,
        }
    }
}

impl Index<PortId> for Fabric {
    type Output = Port;

    #[inline(always)]
    fn index(&self, port: PortId) -> &Port {
        &self.ports[port.0]
    }
}

impl IndexMut<PortId> for Fabric {
    #[inline(always)]
    fn index_mut(&mut self, port: PortId) -> &mut Port {
        &mut self.ports[port.0]
    }
}

impl Index<WireId> for Fabric {
    type Output = Wire;

    fn index(&self, wire: WireId) -> &Wire {
        match wire {
            WireId::Up(port) => &self[port].up,
            WireId::Down(port) => &self[port].down,
        }
    }
}

impl IndexMut<WireId> for Fabric {
    fn index_mut(&mut self, wire: WireId) -> &mut Wire {
        match wire {
            WireId::Up(port) => &mut self[port].up,
            WireId::Down(port) => &mut self[port].down,
        }
    }
}

impl Fabric {
    pub fn add_port(&mut self, name: &str, attached: Attachment, link: Option<LinkSpec>) -> PortId {
        let id = PortId(self.ports.len());
        self.is_instant &= link.is_none() && !matches!(attached, Attachment::Trunk(_));
        self.ports.push(Port::new(id, name, attached, link));
        id
    }

    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    pub fn any_recipe(&self) -> Option<&Recipe> {
        self.ports.iter().find_map(|port| port.icrc.as_ref())
    }

    /// One port, and those who are shown what it does.
    #[inline(always)]
    pub fn observed(&mut self, port: PortId) -> (&mut Port, &mut Observers, &Topology) {
        (&mut self.ports[port.0], &mut self.observers, &self.topology)
    }

    /// The wire that brings frames to a port.
    pub fn feeder(&self, port: PortId) -> WireId {
        self[port].trunk().map_or(WireId::Up(port), WireId::Down)
    }

    pub fn has_credit(&self, from: PortId, destination: Station) -> bool {
        let next = self[from].manager.or_else(|| match destination {
            Station::Mac(mac) => self.learned.get(&mac).copied(),
            Station::Lid(lid) => self.subnet.owner_of(lid),
        });
        next.is_none_or(|to| self[to].gives_credit_to(from))
    }

    #[inline(always)]
    pub fn deliver(&mut self, to: PortId, frame: Frame) {
        let (from, port) = (frame.sender(), &mut self[to]);
        port.counters.frames_out += 1;
        port.counters.bytes_out += frame.len() as u64;
        if port.inbox.push(frame) {
            self[from].debts += 1;
        }
        self.stir(to);
    }

    /// Takes the oldest frame from a port's inbox, which returns its credit.
    #[inline(always)]
    pub fn take(&mut self, port: PortId) -> Option<Frame> {
        let (frame, frees) = self[port].inbox.pop()?;
        if frees {
            self[frame.sender()].debts -= 1;
            self.tell_of_credit(frame.sender());
        }
        Some(frame)
    }

    pub fn set_stalled(&mut self, port: PortId, stalled: bool) {
        if let Attachment::Outside { is_stalled } = &mut self[port].attachment
            && !mem::replace(is_stalled, stalled)
            && stalled
        {
            let senders = Vec::from_iter(self[port].inbox.senders_without_credit());
            senders.into_iter().for_each(|sender| self.tell_of_credit(sender));
        }
    }

    fn tell_of_credit(&mut self, sender: PortId) {
        self[sender].has_new_credit = true;
        self.stir(sender);
    }

    pub fn drop_at(&mut self, port: PortId, cause: DropCause, frame: Frame) {
        self[port].counters.drops.add(cause, 1);
        self.recycle(frame);
    }

    #[inline(always)]
    pub fn recycle(&mut self, frame: Frame) {
        self[frame.sender()].pool.recycle(frame);
    }

    /// Notes that whoever is behind the port should come and look.
    #[inline(always)]
    pub fn stir(&mut self, port: PortId) {
        match &mut self.ports[port.0].attachment {
            Attachment::Outside { .. } => self.outside_has_news = true,
            Attachment::Nic { has_news, is_listed, .. } => {
                has_news.store(true, Ordering::Relaxed);
                self.stirred.extend((!mem::replace(is_listed, true)).then_some(port));
            }
            Attachment::Trunk(_) => {}
        }
    }

    pub fn stirred_count(&self) -> usize {
        self.stirred.len()
    }

    /// The caller must wake these NICs: all but the `older` ones that were stirred first.
    pub fn take_stirred(&mut self, older: usize) -> impl Iterator<Item = PortId> {
        self.stirred.drain(older..).inspect(|port| {
            if let Attachment::Nic { is_listed, .. } = &mut self.ports[port.0].attachment {
                *is_listed = false;
            }
        })
    }

    pub fn outside_has_news(&self) -> bool {
        self.outside_has_news
    }

    pub fn forget_outside_news(&mut self) {
        self.outside_has_news = false;
    }
}
