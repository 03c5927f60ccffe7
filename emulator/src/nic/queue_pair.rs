//! A queue pair, and what its changes of state do to its work.

use std::collections::VecDeque;

use super::Hardware;
use super::access::User;
use super::congestion::Pacer;
use super::hardware::Task;
use super::paging::Paging;
use super::receive_queue::Entry;
use super::send_queue::SendQueue;
use super::transmit::Burst;
use crate::ids::{Qpn, QueueId};
use crate::limits;
use crate::net::Envelope;
use crate::plugin::wit::device::{Completion, Event, ReceiveFailed};
use crate::plugin::wit::keys::Access;
use crate::plugin::wit::queue_pairs::{Receives, Settings};
use crate::plugin::wit::receive_queues::QueueState;
use crate::plugin::wit::{Alarm, Connection, QpState, RoceVersion, Service, Status, transport};

const SMALLEST_MTU: u16 = 256;
const LARGEST_MTU: u16 = 4096;

pub struct QueuePair {
    pub number: Qpn,
    pub service: Service,
    pub state: QpState,
    pub on_agenda: [bool; 3],
    /// The dynamic target that this is a responder of.
    pub target: Option<Qpn>,

    pub protection_domain: u32,
    pub access: Access,
    pub receives: Receives,
    pub counter_set: u32,
    pub loopback_domain: u32,
    pub is_deaf_to_itself: bool,
    pub longest_message: u32,
    pub envelope: Option<Envelope>,
    pub connection: Connection,

    pub send_queue: SendQueue,
    pub request_lane: VecDeque<Burst>,
    pub response_lane: VecDeque<Burst>,
    pub pacer: Option<Box<Pacer>>,
    pub paging: Paging,
    /// The receive entry that the incoming message is using.
    pub receiving: Option<(QueueId, Entry)>,
    /// Whether a packet has arrived in `ready-to-receive`.
    pub established: bool,
}

impl Service {
    pub fn is_datagram(self) -> bool {
        matches!(self, Self::Datagram | Self::Management)
    }

    pub fn is_reliable(self) -> bool {
        matches!(self, Self::Reliable | Self::Extended) || self.is_dynamic()
    }

    pub fn is_dynamic(self) -> bool {
        matches!(self, Self::DynamicInitiator | Self::DynamicTarget)
    }

    pub fn has_transport(self) -> bool {
        !matches!(self, Self::Ethernet | Self::Local)
    }
}

impl QpState {
    pub fn receives(self) -> bool {
        matches!(self, Self::ReadyToReceive | Self::ReadyToSend | Self::SendError)
    }

    pub fn flushes_requests(self) -> bool {
        matches!(self, Self::SendError | Self::Error)
    }
}

impl QueuePair {
    pub fn new(number: Qpn, service: Service) -> Self {
        Self {
            number,
            service,
            state: QpState::Reset,
            on_agenda: [false; 3],
            target: None,
            protection_domain: 0,
            access: Access::empty(),
            receives: Receives::None,
            counter_set: 0,
            loopback_domain: 0,
            is_deaf_to_itself: false,
            longest_message: 0,
            envelope: None,
            connection: Connection {
                remote_qp: 0,
                mtu: SMALLEST_MTU,
                send_psn: 0,
                receive_psn: 0,
                initiator_depth: 0,
                responder_depth: 0,
                ack_timeout: 0,
                retry_count: 0,
                rnr_retry_count: 0,
                rnr_timer: 0,
                partition_key: 0,
                queue_key: 0,
                access_key: 0,
            },
            send_queue: SendQueue::default(),
            request_lane: VecDeque::new(),
            response_lane: VecDeque::new(),
            pacer: None,
            paging: Paging::default(),
            receiving: None,
            established: false,
        }
    }

    /// The number that the device knows it by.
    pub fn public_number(&self) -> u32 {
        self.target.unwrap_or(self.number).0
    }

    pub fn local_user(&self) -> User {
        User::local(Some(self.number), self.protection_domain)
    }

    /// The receive queue for packets that do not name one.
    pub fn receive_queue(&self) -> Option<QueueId> {
        match self.receives {
            Receives::OwnQueue(queue) | Receives::SharedQueue(queue) => Some(QueueId(queue)),
            Receives::None | Receives::Domain(_) => None,
        }
    }

    pub fn wants_fetch(&self) -> bool {
        let takes_work = self.state == QpState::ReadyToSend || self.state.flushes_requests();
        takes_work && self.send_queue.ring_has_more && self.send_queue.room() > 0
    }

    fn update(&self) -> Option<transport::Event> {
        let Self { number: Qpn(qp), service, state, connection, .. } = *self;
        let update = transport::Update { qp, service, state, connection };
        let only_stands_for_responders = service == Service::DynamicTarget && self.target.is_none();
        (service.has_transport() && !only_stands_for_responders)
            .then_some(transport::Event::Update(update))
    }
}

impl Hardware {
    fn qp(&mut self, number: Qpn) -> &mut QueuePair {
        self.qps.get_mut(&number).expect("the caller has looked it up")
    }

    pub fn create_qp(&mut self, number: Qpn, service: Service) -> bool {
        if self.qps.len() >= limits::QUEUE_PAIRS {
            return false;
        }
        self.qps.insert(number, Box::new(QueuePair::new(number, service)));
        if service == Service::Management {
            self.management_qp = Some(number);
        }
        true
    }

    pub fn destroy_qp(&mut self, number: Qpn) {
        self.set_qp_state(number, QpState::Reset);
        self.qps.remove(&number);
        self.management_qp.take_if(|management| *management == number);
    }

    pub fn configure_qp(&mut self, number: Qpn, mut settings: Settings) {
        if let Some(path) = settings.path.as_mut().filter(|path| path.version == RoceVersion::V2) {
            path.traffic_class = self.congestion.traffic_class(path.traffic_class);
        }
        let qp = self.qp(number);
        qp.protection_domain = settings.protection_domain;
        qp.access = settings.access;
        qp.receives = settings.receives;
        qp.counter_set = settings.counter_set;
        qp.loopback_domain = settings.loopback_domain;
        qp.is_deaf_to_itself = settings.deaf_to_itself;
        qp.longest_message = settings.longest_message.min(limits::MESSAGE_BYTES);
        if !qp.service.is_dynamic() {
            qp.envelope = settings.path.as_ref().map(Envelope::new);
        }
        qp.connection = settings.connection;
        qp.connection.mtu = qp.connection.mtu.clamp(SMALLEST_MTU, LARGEST_MTU).next_power_of_two();
        if qp.state.receives() {
            let update = qp.update();
            self.transport_events.extend(update);
        }
    }

    pub fn ring(&mut self, number: Qpn) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        qp.send_queue.ring_has_more = true;
        if qp.wants_fetch() {
            self.agenda.add(Task::Fetch, qp);
        }
    }

    pub fn set_qp_state(&mut self, number: Qpn, state: QpState) {
        let qp = self.qp(number);
        let (before, had_started) = (qp.state, qp.send_queue.started > 0);
        if before == state {
            return;
        }
        qp.state = state;
        let update = qp.update().filter(|_| before.receives() || state.receives());
        if had_started && state != QpState::ReadyToSend {
            self.withdraw_request_events(number);
        }
        self.transport_events.extend(update);
        self.follow_state_in_congestion(number);
        if !state.receives() {
            self.inbound.held.forget(number);
            self.dismiss_responders(number);
        }

        match state {
            QpState::Reset => self.forget_work(number),
            QpState::Error => {
                self.flush_requests(number);
                self.flush_receives(number);
            }
            QpState::SendError => self.flush_requests(number),
            _ => self.set_own_queue_state(number, QueueState::Ready),
        }
        let qp = self.qps.get_mut(&number).expect("the caller has looked it up");
        if qp.wants_fetch() {
            self.agenda.add(Task::Fetch, qp);
        }
    }

    /// Fails the oldest request. An unreliable queue pair goes on receiving.
    pub fn fail_request(&mut self, number: Qpn, status: Status) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        let keeps_receiving = qp.service.is_datagram() || qp.service == Service::Unreliable;
        log::debug!("{}: a request of {number} failed: {status:?}", self.name);
        if qp.send_queue.started > 0 {
            self.withdraw_request_events(number);
        }
        self.complete_requests(number, 1, status);
        self.set_qp_state(
            number,
            if keeps_receiving { QpState::SendError } else { QpState::Error },
        );
    }

    /// The transport's answers to these would be taken for answers about later requests.
    fn withdraw_request_events(&mut self, Qpn(number): Qpn) {
        self.transport_events.retain(|event| match event {
            transport::Event::Post(post) => post.qp != number,
            transport::Event::Sent(sent) => sent.qp != number,
            transport::Event::Stalled(stalled) => stalled.qp != number,
            transport::Event::Update(_) | transport::Event::Packets(_) => true,
        });
    }

    fn forget_work(&mut self, number: Qpn) {
        let qp = self.qp(number);
        let forgotten = std::mem::take(&mut qp.send_queue);
        (qp.request_lane, qp.response_lane) = Default::default();
        qp.receiving = None;
        qp.established = false;
        qp.paging = Paging::default();
        self.requests -= forgotten.len();
        self.reports.forget_qp(number);
        self.set_own_queue_state(number, QueueState::Stopped);
    }

    fn flush_requests(&mut self, number: Qpn) {
        self.qp(number).request_lane.clear();
        self.complete_requests(number, usize::MAX, Status::Flushed);
    }

    fn flush_receives(&mut self, number: Qpn) {
        self.fail_receive(number, Status::Flushed);
        self.set_own_queue_state(number, QueueState::Error);
        if let QueuePair { receives: Receives::SharedQueue(_), target: None, .. } = self.qp(number)
        {
            self.reports.events.push_back(Event::Alarm((number.0, Alarm::LastEntry)));
        }
    }

    /// Completes the receive entry that the incoming message is using, if there is one.
    pub fn fail_receive(&mut self, number: Qpn, status: Status) {
        let qp = self.qp(number);
        if let Some((QueueId(queue), entry)) = qp.receiving.take() {
            let failed =
                ReceiveFailed { qp: Some(qp.public_number()), queue, tag: entry.tag, status };
            self.reports.completions.push(Completion::ReceiveFailed(failed));
        }
    }

    fn set_own_queue_state(&mut self, number: Qpn, state: QueueState) {
        if let Receives::OwnQueue(queue) = self.qp(number).receives {
            self.set_receive_queue_state(QueueId(queue), state, Some(number));
        }
    }
}
