//! A queue pair: what the device has set it up as, and the state that it is in.

use std::collections::VecDeque;
use std::mem;
use std::net::Ipv6Addr;

use rustc_hash::FxHashMap;

use super::burst::{Burst, Lane};
use super::pacer::Pacer;
use super::paging::Paging;
use super::receive_queue::Entry;
use super::send_queue::SendQueue;
use crate::base::ids::{Qpn, QueueId};
use crate::base::limits;
use crate::base::record::Record;
use crate::memory::User;
use crate::net::{Envelope, Ip, Priority, Station};
use crate::wit::keys::Access;
use crate::wit::queue_pairs::{CongestionChoice, Path, Receives, Settings};
use crate::wit::{Connection, Named, QpState, Service, transport};

const SMALLEST_MTU: u16 = 256;
const LARGEST_MTU: u16 = 8192;

/// The queue pair that answers for those that are absent. The device never sees it.
pub const STAND_IN: Qpn = Qpn(u32::MAX);

pub type QueuePairs = FxHashMap<Qpn, Box<QueuePair>>;

/// What a queue pair can be waiting for its turn at.
#[derive(Clone, Copy)]
pub enum Task {
    Fetch,
    Start,
    Send,
    /// It sends again when its destination has taken what waits there.
    AwaitCredit,
}

pub const TASKS: usize = Task::AwaitCredit as usize + 1;

/// What a lane's rate group lets it do.
#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    /// It has no group.
    Absent,
    Closed,
    /// Closed, and the group knows that it has work.
    Waiting,
    /// For one turn of so many packets.
    Open(u8),
}

pub struct QueuePair {
    pub(super) number: Qpn,
    pub(super) service: Service,
    pub(super) state: QpState,
    pub(super) settings: Settings,
    /// Made from the path. A dynamic initiator's follows its requests, and an unconnected queue
    /// pair's its responses.
    pub(super) envelope: Option<Envelope>,
    /// Of what it sends next, as far as is known.
    pub(super) priority: Priority,
    pub(super) on_agenda: [bool; TASKS],
    pub(super) send_queue: SendQueue,
    pub(super) lanes: [VecDeque<Burst>; 2],
    pub(super) gates: [Gate; 2],
    pub(super) pacer: Option<Box<Pacer>>,
    pub(super) paging: Paging,
    /// The dynamic target that this is a responder of.
    target: Option<Qpn>,
    /// The receive entry that the incoming message is using.
    receiving: Option<(QueueId, Entry)>,
    /// Whether a packet has arrived in `ready-to-receive`.
    is_established: bool,
}

impl QueuePair {
    pub fn new(number: Qpn, service: Service) -> Self {
        Self {
            number,
            service,
            state: QpState::Reset,
            settings: unconfigured(),
            envelope: None,
            priority: Priority::default(),
            on_agenda: [false; _],
            send_queue: SendQueue::default(),
            lanes: Default::default(),
            gates: [Gate::Absent; _],
            pacer: None,
            paging: Paging::default(),
            target: None,
            receiving: None,
            is_established: false,
        }
    }

    /// One that answers an initiator in this dynamic target's place.
    pub fn responder(&self, number: Qpn, initiator: u32, way_back: &Path) -> Self {
        let connection = Connection { remote_qp: initiator, ..self.settings.connection };
        Self {
            settings: Settings { connection, ..self.settings },
            envelope: Some(Envelope::new(way_back)),
            target: Some(self.number),
            is_established: true,
            ..Self::new(number, self.service)
        }
    }

    pub fn stand_in() -> Self {
        Self { state: QpState::ReadyToReceive, ..Self::new(STAND_IN, Service::ReliableDatagram) }
    }

    pub fn configure(&mut self, settings: Settings) {
        self.settings = settings;
        let Settings { longest_message, connection, path, .. } = &mut self.settings;
        *longest_message = limits::MESSAGE_BYTES.min(*longest_message);
        connection.mtu = connection.mtu.clamp(SMALLEST_MTU, LARGEST_MTU).next_power_of_two();
        if !self.service.is_dynamic() {
            self.envelope = path.as_ref().map(Envelope::new);
        }
        for lane in [Lane::Requests, Lane::Responses] {
            self.gates[lane as usize] = match (self.rate_group(lane), self.gates[lane as usize]) {
                (None, _) => Gate::Absent,
                (_, Gate::Absent) => Gate::Closed,
                (_, gate) => gate,
            };
        }
    }

    pub(super) fn rate_group(&self, lane: Lane) -> Option<u32> {
        let Settings { request_group, response_group, .. } = self.settings;
        if lane == Lane::Requests { request_group } else { response_group }
    }

    pub(super) fn awaits_turn(&self) -> bool {
        self.on_agenda[Task::Send as usize] || self.on_agenda[Task::AwaitCredit as usize]
    }

    /// Returns whether that is a change.
    pub fn set_partition(&mut self, key: u16) -> bool {
        mem::replace(&mut self.settings.connection.partition_key, key) != key
    }

    pub fn set_priority(&mut self, priority: Priority) {
        self.priority = priority;
    }

    #[inline]
    pub fn number(&self) -> Qpn {
        self.number
    }

    /// The number that the device knows it by.
    #[inline]
    pub fn public_number(&self) -> Qpn {
        self.target.unwrap_or(self.number)
    }

    pub fn is_responder(&self) -> bool {
        self.target.is_some()
    }

    #[inline]
    pub fn service(&self) -> Service {
        self.service
    }

    #[inline]
    pub fn state(&self) -> QpState {
        self.state
    }

    pub fn set_state(&mut self, state: QpState) {
        self.state = state;
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub fn connection(&self) -> &Connection {
        &self.settings.connection
    }

    pub fn envelope(&self) -> Option<&Envelope> {
        self.envelope.as_ref()
    }

    pub fn is_paced(&self) -> bool {
        self.pacer.is_some()
    }

    pub fn window(&self) -> Option<u32> {
        self.pacer.as_ref()?.window()
    }

    pub fn paging(&mut self) -> &mut Paging {
        &mut self.paging
    }

    #[inline]
    pub fn local_user(&self) -> User {
        User::local(Some(self.number), self.settings.protection_domain)
    }

    #[inline]
    pub fn wants_fetch(&self) -> bool {
        (self.starts_requests() || self.state.flushes_requests()) && self.send_queue.wants_more()
    }

    #[inline]
    pub(super) fn starts_requests(&self) -> bool {
        self.state == QpState::ReadyToSend && !self.send_queue.is_paused()
    }

    /// What the transport is told of its settings and state, if it knows this kind.
    pub fn update(&self) -> Option<transport::Event> {
        let Self { number: Qpn(qp), service, state, .. } = *self;
        let update = transport::Update { qp, service, state, connection: *self.connection() };
        let only_stands_for_responders = service == Service::DynamicTarget && !self.is_responder();
        (service.has_transport() && !only_stands_for_responders)
            .then_some(transport::Event::Update(update))
    }

    #[inline]
    pub fn listens_to(&self, source: Ip) -> bool {
        self.service.is_unconnected()
            || self.envelope().is_some_and(|way| way.destination == source)
    }

    /// A packet has arrived. Returns whether that makes the connection.
    #[inline]
    pub fn establish(&mut self) -> bool {
        let is_connecting = self.state == QpState::ReadyToReceive && !self.service.is_unconnected();
        is_connecting && !mem::replace(&mut self.is_established, true)
    }

    /// The receive queue for packets that do not name one.
    #[inline]
    pub fn receive_queue(&self) -> Option<QueueId> {
        match self.settings.receives {
            Receives::OwnQueue(queue) | Receives::SharedQueue(queue) => Some(QueueId(queue)),
            Receives::None | Receives::Domain(_) => None,
        }
    }

    #[inline]
    pub fn receiving(&self) -> Option<&(QueueId, Entry)> {
        self.receiving.as_ref()
    }

    #[inline]
    pub fn begin_receiving(&mut self, queue: QueueId, entry: Entry) {
        self.receiving = Some((queue, entry));
    }

    #[inline]
    pub fn end_receiving(&mut self) -> Option<(QueueId, Entry)> {
        self.receiving.take()
    }

    /// Returns how many requests it had.
    pub fn forget_work(&mut self) -> usize {
        (self.lanes, self.paging, self.receiving, self.is_established) = Default::default();
        mem::take(&mut self.send_queue).len()
    }

    pub fn describe(&self) -> Record {
        let record = Record::of("number", self.number.0)
            .with("service", self.service.name())
            .with("state", self.state.name())
            .with("pd", self.settings.protection_domain)
            .with("requests", self.send_queue.len() as u64);
        let way = self.envelope().filter(|_| !self.service.is_unconnected());
        let (Some(envelope), connection) = (way, self.connection()) else {
            return record;
        };
        let peer = Ipv6Addr::from(envelope.destination.0).to_canonical();
        let record = match envelope.station() {
            Station::Mac(_) => record.with("peer", peer.to_string()),
            Station::Lid(lid) => record.with("peer_lid", lid),
        };
        record
            .with("peer_qp", connection.remote_qp)
            .with("mtu", connection.mtu)
            .with("initiator_depth", connection.initiator_depth)
            .with("responder_depth", connection.responder_depth)
    }
}

fn unconfigured() -> Settings {
    Settings {
        protection_domain: 0,
        access: Access::empty(),
        receives: Receives::None,
        counter_set: 0,
        loopback_domain: 0,
        deaf_to_itself: false,
        longest_message: 0,
        path: None,
        partition_index: 0,
        connection: Connection {
            remote_qp: 0,
            mtu: SMALLEST_MTU,
            send_psn: 0,
            receive_psn: 0,
            initiator_depth: 0,
            responder_depth: 0,
            ack_timeout: 0,
            ack_interval: 0,
            retry_count: 0,
            rnr_retry_count: 0,
            rnr_timer: 0,
            partition_key: 0,
            takes_any_partition: false,
            queue_key: 0,
            speaks_for_management: false,
            takes_any_order: false,
            access_key: 0,
        },
        congestion: CongestionChoice { algorithm: 0, window_limit: None, shared_state: None },
        request_group: None,
        response_group: None,
        survives_failures: false,
        fetches_rendezvous: false,
    }
}
