//! The life of a queue pair, and what its changes of state do to its work.

use super::hardware::Hardware;
use crate::base::ids::{Qpn, QueueId};
use crate::base::limits;
use crate::hardware::queues::{Incoming, Lane, QueuePair, Task};
use crate::net::{Envelope, LinkLayer};
use crate::wit::device::{Completion, Event, ReceiveFailed};
use crate::wit::queue_pairs::{Path, Receives, Settings};
use crate::wit::receive_queues::QueueState;
use crate::wit::tags::{TagDone, TagStep};
use crate::wit::{Alarm, Named, QpState, RoceVersion, Service, Status};

impl Hardware {
    pub fn create_qp(&mut self, number: Qpn, service: Service) -> bool {
        let foreign = match self.link_layer() {
            LinkLayer::Ethernet => Service::SubnetManagement,
            LinkLayer::Infiniband => Service::Ethernet,
        };
        if self.qps.len() >= limits::QUEUE_PAIRS || service == foreign {
            return false;
        }
        self.qps.insert(number, Box::new(QueuePair::new(number, service)));
        match service {
            Service::Management => self.management_qp = Some(number),
            Service::SubnetManagement => self.subnet_qp = Some(number),
            _ => {}
        }
        true
    }

    pub fn destroy_qp(&mut self, number: Qpn) {
        self.set_qp_state(number, QpState::Reset);
        self.qps.remove(&number);
        self.management_qp.take_if(|management| *management == number);
        self.subnet_qp.take_if(|subnet| *subnet == number);
    }

    pub fn configure_qp(&mut self, number: Qpn, mut settings: Settings) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        if let Some(path) = &settings.path {
            let priority = self.scheduler.dcb().classify(Envelope::new(path).bytes());
            settings.congestion = self.congestion.choice_at(priority, settings.congestion);
            qp.set_priority(priority);
        }
        if let Some(adapter) = &self.port.adapter {
            settings.connection.partition_key = adapter.partition(settings.partition_index);
            settings.connection.takes_any_partition = qp.service().is_management();
        }
        if let Some(Path::Roce(path)) = &mut settings.path
            && path.version == RoceVersion::V2
        {
            path.traffic_class =
                self.congestion.traffic_class(settings.congestion, path.traffic_class);
        }
        let was_gated = qp.is_gated(Lane::Requests) || qp.is_gated(Lane::Responses);
        qp.configure(settings);
        was_gated.then(|| self.agenda.add(Task::Send, qp));
        if let Some(update) = qp.update().filter(|_| qp.state().receives()) {
            self.briefing.tell(update);
        }
        self.congestion.follow(qp, &mut self.agenda);
    }

    pub fn set_qp_state(&mut self, number: Qpn, state: QpState) {
        let Some(qp) = self.qps.get_mut(&number).filter(|qp| qp.state() != state) else { return };
        let was_receiving = qp.state().receives();
        qp.set_state(state);
        if qp.send_queue().is_busy() && state != QpState::ReadyToSend {
            self.briefing.withdraw_requests(number);
        }
        if let Some(update) = qp.update().filter(|_| was_receiving || state.receives()) {
            self.briefing.tell(update);
        }
        self.congestion.follow(qp, &mut self.agenda);
        if !state.receives() {
            self.runs.forget_held(number);
            self.abandon_tagged_message(number);
            self.responders.remove_all_of(number).into_iter().for_each(|it| self.dismiss(it));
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
        self.qps.get_mut(&number).into_iter().for_each(|qp| self.agenda.add_if_it_wants_fetch(qp));
    }

    /// Ends a responder by way of `error`, so that a receive entry in use is completed.
    pub(super) fn dismiss(&mut self, responder: Qpn) {
        self.set_qp_state(responder, QpState::Error);
        self.destroy_qp(responder);
    }

    #[inline]
    pub(super) fn complete_requests(&mut self, number: Qpn, count: usize, status: Status) {
        if let Some(qp) = self.qps.get_mut(&number) {
            self.requests -=
                qp.complete_requests(count, status, &mut self.reports, &mut self.agenda);
        }
    }

    /// Ends one request of a reliable datagram queue pair.
    #[inline]
    pub(super) fn finish_request(&mut self, number: Qpn, id: u32, status: Status) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        if qp.finish_request(id, status, &mut self.reports, &mut self.agenda) {
            self.requests -= 1;
        }
        if status != Status::Success {
            qp.withdraw_bursts_of(id);
        }
    }

    /// Fails the oldest request. An unreliable queue pair goes on receiving, and one for reliable
    /// datagrams with everything.
    pub(super) fn fail_request(&mut self, number: Qpn, status: Status) {
        let Some(qp) = self.qps.get(&number) else { return };
        if qp.service() == Service::ReliableDatagram {
            return self.complete_requests(number, 1, status);
        }
        if qp.service() == Service::DynamicInitiator && qp.settings().survives_failures {
            return self.survive_failure(number, status);
        }
        let keeps_receiving = qp.service().is_datagram() || qp.service() == Service::Unreliable;
        let state = if keeps_receiving { QpState::SendError } else { QpState::Error };
        self.diagnostics.debug(format_args!("a request of {number} failed: {}", status.name()));
        if qp.send_queue().started() > 0 {
            self.briefing.withdraw_requests(number);
        }
        self.complete_requests(number, 1, status);
        self.set_qp_state(number, state);
    }

    fn survive_failure(&mut self, number: Qpn, status: Status) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        let started = qp.send_queue().started();
        if started > 0 {
            self.briefing.withdraw_requests(number);
            qp.clear_lane(Lane::Requests);
            // This gives the transport a fresh requester.
            for state in [QpState::SendError, QpState::ReadyToSend] {
                qp.set_state(state);
                qp.update().into_iter().for_each(|update| self.briefing.tell(update));
            }
        }
        // The device has asked for that status, and so has nothing to learn from it.
        (status != Status::Flushed).then(|| qp.halt());
        self.complete_requests(number, 1, status);
        while self.qp(number).is_some_and(|qp| qp.send_queue().started() > 0) {
            self.complete_requests(number, 1, Status::Flushed);
        }
    }

    fn abandon_tagged_message(&mut self, number: Qpn) {
        match self.tags.incoming.remove(&number) {
            Some(Incoming::Unexpected(queue)) => self.tags.count_unexpected(queue, -1),
            Some(Incoming::Matched(found)) => {
                let step = TagStep::Cancelled;
                self.reports.complete(Completion::Tagged(TagDone { step, ..found.done }));
            }
            None => {}
        }
    }

    /// Completes the receive entry that the incoming message is using, if there is one.
    pub(super) fn fail_receive(&mut self, number: Qpn, status: Status) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        if let Some((QueueId(queue), entry)) = qp.end_receiving() {
            let (qp, tag) = (Some(qp.public_number().0), entry.tag);
            let failed = ReceiveFailed { qp, queue, tag, status };
            self.reports.complete(Completion::ReceiveFailed(failed));
        }
    }

    fn forget_work(&mut self, number: Qpn) {
        self.requests -= self.qps.get_mut(&number).map_or(0, |qp| qp.forget_work());
        self.reports.forget_qp(number);
        self.set_own_queue_state(number, QueueState::Stopped);
    }

    fn flush_requests(&mut self, number: Qpn) {
        self.qps.get_mut(&number).into_iter().for_each(|qp| qp.clear_lane(Lane::Requests));
        while let Some(id) = self.qp(number).and_then(|qp| qp.send_queue().first_apart()) {
            self.finish_request(number, id, Status::Flushed);
        }
        self.complete_requests(number, usize::MAX, Status::Flushed);
    }

    fn flush_receives(&mut self, number: Qpn) {
        self.fail_receive(number, Status::Flushed);
        self.set_own_queue_state(number, QueueState::Error);
        let qp = &self.qps[&number];
        if matches!(qp.settings().receives, Receives::SharedQueue(_)) && !qp.is_responder() {
            self.reports.raise(Event::Alarm((number.0, Alarm::LastEntry)));
        }
    }

    fn set_own_queue_state(&mut self, number: Qpn, state: QueueState) {
        if let Receives::OwnQueue(queue) = self.qps[&number].settings().receives {
            let (queue, owner) = (QueueId(queue), Some(number));
            self.receive_queues.set_state(queue, state, owner, self.now, &mut self.reports);
        }
    }
}
