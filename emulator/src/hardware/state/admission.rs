//! Finds out whom a received frame is for. RDMA packets become events for the transport, and the
//! rest is steered. Each step gives back a frame that nothing wants.

use wasmnic_spec::infiniband::SUBNET_QP;
use wasmnic_spec::roce::{self, bth, xrceth};

use super::hardware::Hardware;
use crate::base::ids::{Qpn, QueueId};
use crate::hardware::inbound::{Opcodes, Packet};
use crate::hardware::queues::{QueuePair, STAND_IN};
use crate::net::{Cast, Frame, Headers, LinkLayer, Mac};
use crate::wit::device::Event;
use crate::wit::queue_pairs::Receives;
use crate::wit::steering::Point;
use crate::wit::transport::Traits;
use crate::wit::{Alarm, Counter, DropCause, QpState, Service};

/// How many lookups a receiver of a frame is worth, in the time that it takes.
const EFFORT_OF_A_RECEIVER: u64 = 128;

/// A frame after its first look.
pub enum Arriving {
    /// For this NIC's transport, once its ICRC has been checked.
    Rdma(Packet),
    Steered,
    Unwanted(Frame),
}

impl Hardware {
    /// Packets that the transport has released come before all others.
    #[inline]
    pub fn begin_receiving(&mut self, opcodes: &Opcodes) {
        if self.runs.released() > 0 {
            for (qp, packet) in self.runs.take_released() {
                let traits = opcodes.traits(packet.header());
                self.add_packet(qp, packet, traits);
            }
        }
    }

    /// Grows with the work that frames cause, which rules and multicast multiply. Its unit is one
    /// lookup among rules.
    #[inline]
    pub fn receiving_effort(&self) -> u64 {
        let receivers = self.runs.len() + self.deliveries.len();
        self.steering.effort() + receivers as u64 * EFFORT_OF_A_RECEIVER
    }

    #[inline(always)]
    pub fn classify(&mut self, frame: Frame, opcodes: &Opcodes) -> Arriving {
        if frame.stays_inside() && frame.echo().is_for_sniffers {
            return self
                .steer(Point::SentCopies, frame)
                .1
                .map_or(Arriving::Steered, Arriving::Unwanted);
        }
        if frame.notes().is_none() && !self.port_admits(&frame) {
            return Arriving::Unwanted(frame);
        }
        if self.port.link_layer() == LinkLayer::Infiniband {
            return self
                .look_at_infiniband(frame, opcodes)
                .map_or_else(Arriving::Unwanted, Arriving::Rdma);
        }
        if self.steering.looks_at(Point::ReceivedCopies) {
            self.steer(Point::ReceivedCopies, frame.duplicate());
        }
        let headers = Headers::parse(&frame);
        let (mac, vlan) = (Mac::destination_of(&frame), headers.vlan.map(|(_, tag)| tag));
        let route = headers.roce(&frame).filter(|route| !route.ip.has_options());
        let Some(route) = route.filter(|route| self.port.takes_roce_for(mac, route, vlan)) else {
            return self.admit_ethernet(frame);
        };
        match Packet::of_roce(frame, route, vlan, opcodes) {
            Ok(packet) => Arriving::Rdma(packet),
            Err(frame) => Arriving::Unwanted(self.drop_frame(DropCause::Malformed, frame)),
        }
    }

    #[inline(always)]
    pub(super) fn port_admits(&mut self, frame: &Frame) -> bool {
        if !self.port.is_enabled() {
            self.counters.count_drops(DropCause::PortDisabled, 1);
            return false;
        }
        if !self.port.fits(frame) {
            self.counters.port().too_long_to_receive += 1;
            return false;
        }
        self.counters.link().received(frame, 1);
        true
    }

    fn admit_ethernet(&mut self, frame: Frame) -> Arriving {
        let (mac, length) = (Mac::destination_of(&frame), frame.len());
        let is_own = frame.echo().loopback_domain.is_some();
        let (queues, unwanted) = self.steer(Point::ReceivedFrames, frame);
        match queues {
            0 => self.counters.port().not_steered += u64::from(!is_own),
            _ => self.counters.port().received.ethernet.count(mac.cast(), length, 1),
        }
        unwanted.map_or(Arriving::Steered, Arriving::Unwanted)
    }

    #[cold]
    pub fn refuse_bad_icrc(&mut self, packet: Packet) -> Option<Frame> {
        self.counters.count_bad_icrc();
        Some(packet.into_frame())
    }

    /// Takes a packet with a good ICRC.
    #[inline(always)]
    pub fn admit(&mut self, packet: Packet, opcodes: &Opcodes) -> Option<Frame> {
        let frame = packet.frame();
        self.counters.port().received.rdma.count(packet.cast(), frame.len(), 1);
        if !self.steering.admits(Point::ReceivedRdma, frame, None, &mut self.counters) {
            return Some(packet.into_frame());
        }
        self.find_queue_pair(packet, opcodes)
    }

    /// The packet that was just admitted, if all that was found out about it holds for those that
    /// follow it: a middle one, with no congestion signal.
    #[inline(always)]
    pub fn predictor(&self, opcodes: &Opcodes) -> Option<&Packet> {
        let is_watched = self.steering.looks_at_received() || self.vports.has_functions();
        let packet = self.runs.latest().filter(|_| !is_watched)?;
        let is_middle = opcodes.traits(packet.header()).contains(Traits::MIDDLE);
        let is_signal = packet.is_marked()
            || bth::BECN.get(packet.header())
            || packet.frame().telemetry().is_some();
        let is_multicast = packet.cast() != Cast::Unicast;
        (is_middle && !is_signal && !is_multicast).then_some(packet)
    }

    /// Admits the packets that `next` finds to follow the predictor.
    #[inline(always)]
    pub fn admit_followers(&mut self, mut next: impl FnMut(&Packet) -> Option<Packet>) {
        let mut room = 0..self.briefing.room_in_run();
        let added = self.runs.follow(|latest| room.next().and_then(|_| next(latest)));
        let Some(last) = added.last() else { return };
        let requests_ack = added.iter().any(|packet| bth::ACK_REQUEST.get(packet.header()));
        self.briefing.extend_run(added.len(), last.length(), requests_ack);
        let (frame, count) = (last.frame(), added.len() as u64);
        self.counters.link().received(frame, count);
        self.counters.port().received.rdma.count(last.cast(), frame.len(), count);
    }

    #[inline(always)]
    fn find_queue_pair(&mut self, packet: Packet, opcodes: &Opcodes) -> Option<Frame> {
        let header = packet.header();
        let (traits, destination) = (opcodes.traits(header), bth::DESTINATION_QP.get(header));
        if packet.cast() != Cast::Unicast {
            return self.add_multicast(packet, traits);
        }
        if bth::OPCODE.get(header) == roce::CNP_OPCODE {
            let qp = self.qps.get(&Qpn(destination));
            match qp.is_some_and(|qp| self.congestion.notified(qp, packet.first_payload())) {
                true => self.counters.port().notifications_handled += 1,
                false => self.counters.port().notifications_ignored += 1,
            }
            return Some(packet.into_frame());
        }
        let number = match (destination, opcodes.initiator(header)) {
            (SUBNET_QP, _) if self.port.adapter.is_some() => {
                if self.serve_subnet(packet.frame()) {
                    return Some(packet.into_frame());
                }
                self.subnet_qp
            }
            (roce::MANAGEMENT_QP, _) => self.management_qp.or(Some(STAND_IN)),
            (target, Some(initiator)) => self.responder_for(Qpn(target), initiator, &packet),
            (other, None) => Some(Qpn(other)),
        };
        let Some(number) = number else { return self.keep_if(Err(DropCause::NoQueuePair), packet) };
        let (marked, echoed) = (packet.is_marked(), bth::BECN.get(header));
        if (marked || echoed)
            && let Some(qp) = self.qps.get_mut(&number)
        {
            self.counters.port().marked += u64::from(marked);
            marked.then(|| self.congestion.marked(qp, traits.contains(Traits::FETCHED)));
            echoed.then(|| self.congestion.echoed(qp));
        }
        if let Some(telemetry) = packet.frame().telemetry()
            && let Some(qp) = self.qps.get_mut(&number)
        {
            self.congestion.observed(qp, telemetry, traits.contains(Traits::FETCHED));
        }
        self.add_packet(number, packet, traits)
    }

    /// Each initiator that turns up at a dynamic target gets a responder of its own.
    fn responder_for(&mut self, target: Qpn, initiator: u32, packet: &Packet) -> Option<Qpn> {
        let model = self.qps.get(&target)?;
        (model.service() == Service::DynamicTarget && model.state().receives()).then_some(())?;
        let pairing = (target, packet.source().0, initiator);
        if let Some(known) = self.responders.get(pairing) {
            // One that has failed first sends its NAK.
            let responder = self.qps.get(&known)?;
            if responder.state().receives() || responder.has_bursts() {
                return Some(known);
            }
        }
        let (number, ousted) = self.responders.add(pairing);
        let responder = model.responder(number, initiator, &packet.way_back());
        ousted.for_each(|ousted| self.dismiss(ousted));
        self.counters.count(responder.settings().counter_set, Counter::DynamicConnects);
        self.qps.insert(number, Box::new(responder));
        self.set_qp_state(number, QpState::ReadyToReceive);
        Some(number)
    }

    fn add_multicast(&mut self, packet: Packet, traits: Traits) -> Option<Frame> {
        let mut wanted = Err(DropCause::NoQueuePair);
        let is_for_group = bth::DESTINATION_QP.get(packet.header()) == roce::MULTICAST_QP;
        if let Some(group) = packet.group().filter(|_| is_for_group) {
            for member in self.port.members(group).to_vec() {
                if packet.frame().echo().unheard_by != Some(member) {
                    wanted = self.begin_run(member, &packet, traits).or(wanted);
                }
            }
        }
        self.keep_if(wanted, packet)
    }

    #[inline]
    fn add_packet(&mut self, qp: Qpn, packet: Packet, traits: Traits) -> Option<Frame> {
        let before = self.runs.latest().filter(|_| traits.contains(Traits::MIDDLE));
        let follows = before.is_some_and(|before| before.precedes(packet.frame()));
        let wanted = if follows && self.briefing.room_in_run() > 0 {
            let requests_ack = bth::ACK_REQUEST.get(packet.header());
            self.briefing.extend_run(1, packet.length(), requests_ack);
            self.runs.extend_latest();
            Ok(())
        } else {
            self.begin_run(qp, &packet, traits)
        };
        self.keep_if(wanted, packet)
    }

    #[inline(always)]
    fn keep_if(&mut self, wanted: Result<(), DropCause>, packet: Packet) -> Option<Frame> {
        if let Err(cause) = wanted {
            return Some(self.drop_frame(cause, packet.into_frame()));
        }
        self.runs.keep(packet);
        None
    }

    /// Tells the transport of the packet, which the caller then keeps, unless the queue pair is in
    /// no state to take it or is connected to someone else.
    #[inline]
    fn begin_run(&mut self, number: Qpn, packet: &Packet, traits: Traits) -> Result<(), DropCause> {
        let qp = self.qps.get_mut(&number);
        let qp = qp.filter(|qp| qp.state().receives() && qp.service().has_transport());
        let Some(qp) = qp else { return self.begin_stray_run(packet, traits) };
        if !qp.listens_to(packet.source()) {
            return Err(DropCause::WrongPeer);
        }
        if let Some(adapter) = &mut self.port.adapter
            && qp.service() != Service::SubnetManagement
        {
            let own =
                (qp.service() != Service::Management).then_some(qp.connection().partition_key);
            if !adapter.admits_partition(bth::PARTITION_KEY.get(packet.header()), own) {
                return Err(DropCause::WrongPartition);
            }
        }
        if qp.establish() {
            self.reports.raise(Event::Alarm((number.0, Alarm::Established)));
        }

        let header = packet.header();
        let (queue, protection_domain) = match qp.settings().receives {
            Receives::Domain(domain) if traits.contains(Traits::NAMES_QUEUE) => {
                let named = QueueId(xrceth::SHARED_QUEUE.get(&header[bth::SIZE..]));
                let queue = self.receive_queues.settings(named);
                let queue = queue.filter(|queue| queue.xrc_domain == Some(domain));
                queue.map(|queue| (named, queue.protection_domain)).unzip()
            }
            _ => (qp.receive_queue(), Some(qp.settings().protection_domain)),
        };
        let takes_receive = traits.contains(Traits::TAKES_RECEIVE);
        if let Some(queue) = queue.filter(|_| takes_receive) {
            self.receive_queues.want_entry(queue);
        }
        let id = self.runs.begin(number, (queue, protection_domain), takes_receive);
        self.briefing.begin_run(id, number, header, packet.length());
        Ok(())
    }

    /// A packet that no queue pair is there for goes to the stand-in, if it must have an answer.
    #[cold]
    fn begin_stray_run(&mut self, packet: &Packet, traits: Traits) -> Result<(), DropCause> {
        let is_multicast = packet.cast() != Cast::Unicast;
        if is_multicast || !traits.contains(Traits::ALWAYS_ANSWERED) {
            return Err(DropCause::NoQueuePair);
        }
        if !self.qp(STAND_IN).is_some_and(|qp| qp.state().receives()) {
            self.qps.insert(STAND_IN, Box::new(QueuePair::stand_in()));
        }
        self.begin_run(STAND_IN, packet, traits)
    }
}
