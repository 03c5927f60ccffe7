//! A NIC's InfiniBand port. Its subnet agent answers the wire by itself, as firmware does, so that
//! a slow guest makes no manager time out.

use std::{mem, slice};

use wasmnic_spec::cm::mad;
use wasmnic_spec::infiniband::{PERMISSIVE_LID, is_multicast, lrh, partitions_match};
use wasmnic_spec::management::{ATTRIBUTE_START, attribute, class, method, notice, port_info};

use super::datagram::{self, Datagram, Mad, Refusal};
use super::directed::{self, Step};
use super::node::{self, Kind, Node};
use super::performance::{self, Counts};
use super::port::{Port, State};
use crate::base::limits;
use crate::net::{Ip, infiniband};
use crate::wit::subnet::{Addresses, Change, Identity};

const PORT: u8 = 1;
/// Notices of changed capabilities, reregistration, and notices of other local changes.
const CAPABILITIES: u32 = 1 << 22 | 1 << 25 | 1 << 26;
/// A subnet manager or its absence, and the connection, SNMP, device, vendor and boot managers.
const SERVICES: u32 = 1 << 1 | 1 << 10 | 1 << 16 | 1 << 17 | 1 << 19 | 1 << 20 | 1 << 23;

pub struct Adapter {
    node: Node,
    /// Which of the link's lives the port's state belongs to, unless it is down.
    training: Option<u32>,
    changes: Vec<Change>,
    outbox: Vec<Datagram>,
}

impl Adapter {
    pub fn new(identity: Identity, name: &str) -> Self {
        let port = Port::new(identity.bits_per_second);
        let mut node = Node::new(Kind::Adapter, identity, name, vec![port]);
        let capabilities = port_info::CAPABILITIES.get(node.info()) | CAPABILITIES;
        port_info::CAPABILITIES.set(node.info_mut(), capabilities);
        Self { node, training: None, changes: Vec::new(), outbox: Vec::new() }
    }

    pub fn addresses(&self) -> Addresses {
        let info = self.node.info();
        Addresses {
            lid: port_info::LID.get(info),
            lmc: port_info::LMC.get(info),
            mtu: 128 << port_info::NEIGHBOUR_MTU.get(info),
            gids: self.node.gids().map(|gid| gid.map(Ip::halves)).into(),
            partitions: self.node.partitions.into(),
        }
    }

    #[inline(always)]
    pub fn has_lid(&self, lid: u16) -> bool {
        self.node.own_port().has_lid(lid)
    }

    #[inline(always)]
    pub fn sends(&self, packet: &[u8]) -> bool {
        self.has_lid(lrh::DLID.get(packet))
            || self.node.own_port().sends(infiniband::is_for_management(packet))
    }

    #[inline(always)]
    pub fn takes_from_link(&self, packet: &[u8]) -> bool {
        self.node.own_port().takes(infiniband::is_for_management(packet))
    }

    /// Takes a packet whose route headers are sound.
    #[inline]
    pub fn is_addressed_by(&self, packet: &[u8]) -> bool {
        let gid = infiniband::destination_gid(packet);
        match lrh::DLID.get(packet) {
            PERMISSIVE_LID => infiniband::is_for_management(packet),
            lid if is_multicast(lid) => gid.is_some(),
            lid => self.has_lid(lid) && gid.is_none_or(|gid| self.node.has_gid(gid)),
        }
    }

    /// An entry that is past the table's end is as good as empty.
    pub fn partition(&self, index: u16) -> u16 {
        self.node.partitions.get(usize::from(index)).copied().unwrap_or(0)
    }

    /// Checks a packet's key against a queue pair's, or with none against all of the port's.
    #[inline]
    pub fn admits_partition(&mut self, theirs: u16, own: Option<u16>) -> bool {
        let own = own.or_else(|| self.node.key_for(theirs));
        let is_shared = own.is_some_and(|own| node::is_valid(own) && partitions_match(own, theirs));
        if !is_shared {
            self.node.count_violation(port_info::P_KEY_VIOLATIONS);
        }
        is_shared
    }

    /// The entry of its table that a packet has matched.
    pub fn key_for(&self, theirs: u16) -> u16 {
        self.node.key_for(theirs).unwrap_or(theirs)
    }

    pub fn count_wrong_queue_key(&mut self) {
        self.node.count_violation(port_info::Q_KEY_VIOLATIONS);
    }

    pub fn is_disabled(&self) -> bool {
        self.node.own_port().is_disabled()
    }

    pub fn take_retraining(&mut self) -> bool {
        self.node.ports[0].take_retraining()
    }

    /// Returns whether the link has gone down, if only for a moment.
    #[inline]
    pub fn follow_link(&mut self, training: Option<u32>) -> bool {
        let before = mem::replace(&mut self.training, training);
        if before != training {
            self.node.ports[0].follow_link(training.is_some());
            self.changes.extend(before.map(|_| Change::Down));
            self.changes.extend(training.map(|_| Change::Initialized));
        }
        before.is_some() && before != training
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        mem::take(&mut self.changes)
    }

    #[inline]
    pub fn has_datagrams(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub fn take_datagrams(&mut self) -> Vec<Datagram> {
        mem::take(&mut self.outbox)
    }

    /// Takes a packet for queue pair 0. Returns false if it is the driver's: an answer, a trap, a
    /// question to a manager, or one whose directed route ends oddly.
    pub fn serve(&mut self, packet: &[u8]) -> bool {
        let Some(mut datagram) = Datagram::returning(packet) else { return false };
        let mad = &mut datagram.mad;
        if mad::METHOD.get(mad) == method::TRAP_REPRESS {
            return true;
        }
        let is_own = datagram::is_request(mad)
            && mad::ATTRIBUTE_ID.get(mad) != attribute::SM_INFO
            && (mad::CLASS.get(mad) == class::SUBNET
                || matches!(directed::step(mad, PORT), Some(Step::Arrived { .. })));
        if is_own && self.answer_subnet(mad, true).is_some() {
            self.send(Some(datagram));
        }
        is_own
    }

    /// For the driver. Nothing if the M_Key is checked, and wrong.
    pub fn answer(&mut self, mad: &mut Mad, checks_key: bool, counts: &mut Counts) -> Option<()> {
        if datagram::is_for_subnet(mad) {
            return self.answer_subnet(mad, checks_key);
        }
        let asked = *mad;
        datagram::respond(mad, |request, answer| {
            (mad::CLASS.get(&asked) == class::PERFORMANCE)
                .then_some(())
                .ok_or(Refusal::Attribute)?;
            let request = (request, &asked[ATTRIBUTE_START..]);
            performance::serve((slice::from_mut(counts), PORT), request, answer)
        });
        Some(())
    }

    fn answer_subnet(&mut self, mad: &mut Mad, checks_key: bool) -> Option<()> {
        let shows_key = !checks_key || self.node.check_key(mad)?;
        let watched = |it: &Self| {
            (it.addresses(), it.node.own_port().state(), port_info::SM_LID.get(it.node.info()))
        };
        let ((old, old_state, old_manager), mut must_reregister) = (watched(self), false);
        datagram::respond(mad, |request, answer| {
            let is_asked = request.attribute == attribute::PORT_INFO
                && request.given.is_some_and(|given| port_info::REREGISTER.get(given));
            self.node.serve(request, (PORT, shows_key), answer).map(|()| must_reregister = is_asked)
        });
        let (new, state, manager) = watched(self);
        let changes = [
            (Change::Lid, (old.lid, old.lmc) != (new.lid, new.lmc)),
            (Change::Mtu, old.mtu != new.mtu),
            (Change::Gids, old.gids != new.gids),
            (Change::Partitions, old.partitions != new.partitions),
            (Change::Active, state == State::Active && old_state != state),
            // Nothing else makes a driver look for the new manager.
            (Change::Reregister, must_reregister || ![0, manager].contains(&old_manager)),
        ];
        self.changes.extend(changes.into_iter().filter_map(|(it, holds)| holds.then_some(it)));
        Some(())
    }

    pub fn set_description(&mut self, text: &[u8]) {
        self.node.describe(text);
        self.announce(true);
    }

    pub fn set_services(&mut self, mask: u32) {
        let before = port_info::CAPABILITIES.get(self.node.info());
        port_info::CAPABILITIES.set(self.node.info_mut(), before & !SERVICES | mask & SERVICES);
        if (before ^ mask) & SERVICES != 0 {
            self.announce(false);
        }
    }

    fn announce(&mut self, has_new_description: bool) {
        const INFORMATIONAL: u8 = 4;
        const LOCAL_CHANGE: u16 = 144;
        let info = self.node.info();
        let (lid, capabilities) = (port_info::LID.get(info), port_info::CAPABILITIES.get(info));
        let trap = self.node.trap(INFORMATIONAL, LOCAL_CHANGE, |body| {
            notice::PORT_LID.set(body, lid);
            notice::CAPABILITIES.set(body, capabilities);
            notice::OTHER_CHANGES.set(body, has_new_description);
            notice::NEW_DESCRIPTION.set(body, has_new_description);
        });
        self.send(trap);
    }

    fn send(&mut self, datagram: Option<Datagram>) {
        self.outbox.extend(datagram.filter(|_| self.outbox.len() < limits::AGENT_DATAGRAMS));
    }
}
