//! A switch: where each packet leaves it, and what its agents say.

use wasmnic_spec::cm::mad;
use wasmnic_spec::infiniband::{PERMISSIVE_LID, is_multicast, lrh};
use wasmnic_spec::management::{ATTRIBUTE_START, class, notice, port_info};

use super::datagram::{self, Datagram, Mad};
use super::directed::{self, Step};
use super::node::{Kind, Node};
use super::performance::{self, Count, Counts};
use super::port::{Port, State};
use super::tables::Tables;
use crate::net::infiniband;
use crate::wit::subnet::Identity;

/// Locally administered, as is the vendor's number in it.
const FIRST_GUID: u64 = 0x0200_0000_0000_0001;

pub struct SubnetSwitch {
    node: Node,
    tables: Tables,
    /// By port number.
    counts: Vec<Counts>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Port(u8),
    /// The members of a multicast group.
    Group(u16),
    Agents,
    Nowhere,
}

impl SubnetSwitch {
    /// Its ports have these bits per second, and numbers from 1.
    pub fn new(position: usize, name: &str, rates: &[u64]) -> Self {
        let bits_per_second = rates.iter().copied().max().unwrap_or(0);
        let identity = Identity {
            guid: FIRST_GUID + position as u64,
            vendor_id: (FIRST_GUID >> 40) as u32,
            device_id: 0,
            bits_per_second,
            blank_attributes: Vec::new(),
        };
        let mut ports = vec![Port::always_active(bits_per_second)];
        ports.extend(rates.iter().copied().map(Port::new));
        let counts = vec![Counts::default(); ports.len()];
        Self {
            node: Node::new(Kind::Switch, identity, name, ports),
            tables: Tables::default(),
            counts,
        }
    }

    #[inline(always)]
    pub fn take(&mut self, entrance: u8, packet: &[u8]) -> Exit {
        let counts = &mut self.counts[usize::from(entrance)];
        let port = &self.node.ports[usize::from(entrance)];
        if infiniband::check(packet).is_none() || !port.takes(infiniband::is_for_management(packet))
        {
            counts.add(Count::ReceiveErrors, (port.state() != State::Down).into());
            return Exit::Nowhere;
        }
        counts.received(packet, 1);
        match self.exit_for(lrh::DLID.get(packet)) {
            exit if exit != Exit::Nowhere && exit != Exit::Port(entrance) => exit,
            _ => {
                self.counts[usize::from(entrance)].add(Count::RelayErrors, 1);
                Exit::Nowhere
            }
        }
    }

    #[inline(always)]
    pub fn exit_for(&self, lid: u16) -> Exit {
        match self.tables.exit_for(lid) {
            Some(0) => Exit::Agents,
            Some(port) => Exit::Port(port),
            None if is_multicast(lid) => Exit::Group(lid),
            None if lid == PERMISSIVE_LID || self.node.own_port().has_lid(lid) => Exit::Agents,
            None => Exit::Nowhere,
        }
    }

    pub fn members(&self, group: u16, entrance: u8) -> Vec<u8> {
        let others = (1..self.counts.len() as u8).filter(|&port| port != entrance);
        others.filter(|&port| self.tables.is_member(group, port)).collect()
    }

    /// Whether there is such a port, and in a state to send the packet.
    #[inline(always)]
    pub fn lets_out(&mut self, exit: u8, packet: &[u8]) -> bool {
        let Some(port) = self.node.ports.get(usize::from(exit)).filter(|_| exit > 0) else {
            return false;
        };
        let (sends, counts) = (
            port.sends(infiniband::is_for_management(packet)),
            &mut self.counts[usize::from(exit)],
        );
        if sends {
            counts.sent(packet, 1)
        } else {
            counts.add(Count::Discards, 1)
        }
        sends
    }

    /// Takes a packet for the agents. Returns what leaves in its place, and whether that is an
    /// answer rather than the same packet on its directed way.
    pub fn serve(&mut self, entrance: u8, packet: &[u8]) -> Option<(Datagram, Exit, bool)> {
        let mut datagram = Datagram::returning(packet)?;
        let own_lid = port_info::LID.get(self.node.info());
        let mut exit = self.exit_for(datagram.path.destination_lid);
        match mad::CLASS.get(&datagram.mad) {
            class::DIRECTED => match directed::step(&mut datagram.mad, entrance)? {
                Step::Port(port) => {
                    let next = Datagram::for_subnet(PERMISSIVE_LID, PERMISSIVE_LID, datagram.mad);
                    return Some((next, Exit::Port(port), false));
                }
                Step::Lid(lid) => {
                    let next = Datagram::for_subnet(own_lid, lid, datagram.mad);
                    return Some((next, self.exit_for(lid), false));
                }
                Step::Arrived { is_by_port } => {
                    exit = if is_by_port { Exit::Port(entrance) } else { exit };
                    self.serve_subnet(entrance, &mut datagram.mad)?;
                }
            },
            class::SUBNET => self.serve_subnet(entrance, &mut datagram.mad)?,
            class => {
                datagram::is_request(&datagram.mad).then_some(())?;
                let key = self.node.key_for(datagram.partition_key);
                key.is_none().then(|| self.node.count_violation(port_info::P_KEY_VIOLATIONS));
                let asked = datagram.mad;
                datagram.partition_key = key?;
                datagram::respond(&mut datagram.mad, |request, answer| {
                    (class == class::PERFORMANCE)
                        .then_some(())
                        .ok_or(datagram::Refusal::Attribute)?;
                    let request = (request, &asked[ATTRIBUTE_START..]);
                    performance::serve((&mut self.counts, 0), request, answer)
                });
            }
        }
        Some((datagram, exit, true))
    }

    fn serve_subnet(&mut self, entrance: u8, mad: &mut Mad) -> Option<()> {
        datagram::is_request(mad).then_some(())?;
        let shows_key = self.node.check_key(mad)?;
        datagram::respond(mad, |request, answer| {
            let served = self.tables.serve(&request, self.counts.len(), answer);
            served.unwrap_or_else(|| self.node.serve(request, (entrance, shows_key), answer))
        });
        Some(())
    }

    pub fn is_disabled(&self, port: u8) -> bool {
        self.node.ports[usize::from(port)].is_disabled()
    }

    /// The ports whose links a manager wants to go down.
    pub fn take_retrainings(&mut self) -> Vec<u8> {
        let numbered = self.node.ports.iter_mut().zip(0..=u8::MAX);
        numbered.filter_map(|(port, number)| port.take_retraining().then_some(number)).collect()
    }

    pub fn follow_link(&mut self, port: u8, is_up: bool) {
        self.node.ports[usize::from(port)].follow_link(is_up);
        self.counts[usize::from(port)].add(Count::LinkDowned, (!is_up).into());
        self.tables.has_port_changed = true;
    }

    /// What tells the manager that a link has come or gone.
    pub fn trap(&mut self) -> Option<Datagram> {
        const URGENT: u8 = 1;
        const LINK_STATE_CHANGED: u16 = 128;
        let lid = port_info::LID.get(self.node.info());
        self.node.trap(URGENT, LINK_STATE_CHANGED, |body| notice::SWITCH_LID.set(body, lid))
    }
}
