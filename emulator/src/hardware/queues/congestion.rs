//! What the congestion plugin will be told, and the carrying out of what it decides.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wasmnic_spec::roce::{Psn, cnp};

use super::agenda::Agenda;
use super::burst::Lane;
use super::pacer::Pacer;
use super::queue_pair::{QueuePair, QueuePairs, Task};
use crate::base::ids::{Nanos, Qpn, earlier};
use crate::net::ecn;
use crate::wit::congestion::{
    Acknowledged, Action, Allowance, Description, Event, Feedback, Interests, Knob, Opened,
    Outcome, Sent, Tuned,
};

#[derive(Default)]
pub struct Congestion {
    interests: Interests,
    knobs: Vec<Knob>,
    /// The NIC's own cap on each queue pair's window.
    window_limit: Option<u32>,
    events: Vec<Event>,
    timer: Option<Nanos>,
    /// When queue pairs that their rate holds back may send again.
    wakeups: BinaryHeap<Reverse<(Nanos, Qpn)>>,
    notifications: Vec<Feedback>,
}

impl Congestion {
    pub fn new(
        Description { interests, knobs, .. }: Description,
        window_limit: Option<u32>,
    ) -> Self {
        Self { interests, knobs, window_limit, ..Self::default() }
    }

    pub fn limits_windows(&self) -> bool {
        self.window_limit.is_some()
    }

    pub fn pending_events(&self) -> usize {
        self.events.len()
    }

    #[inline]
    pub fn deadline(&self) -> Option<Nanos> {
        earlier(self.timer, self.wakeups.peek().map(|Reverse((at, _))| *at))
    }

    #[inline]
    pub fn has_opened_any(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Opened(_)))
    }

    /// The events for the plugin, if it is due a step.
    #[inline]
    pub fn due_events(&self, now: Nanos) -> Option<&[Event]> {
        let is_due = !self.events.is_empty() || self.timer.is_some_and(|deadline| deadline <= now);
        is_due.then_some(&self.events)
    }

    pub fn carry_out(&mut self, outcome: Outcome, qps: &mut QueuePairs, agenda: &mut Agenda) {
        self.events.clear();
        self.timer = outcome.deadline;
        for action in outcome.actions {
            match action {
                Action::Notify(feedback) => self.notifications.push(feedback),
                Action::Allow(Allowance { qp, bits_per_second, window }) => {
                    let Some(qp) = qps.get_mut(&Qpn(qp)) else { continue };
                    let Some(pacer) = &mut qp.pacer else { continue };
                    pacer.allow(bits_per_second, window.into_iter().chain(self.window_limit).min());
                    if qp.has_bursts() {
                        agenda.add(Task::Send, qp);
                    }
                }
            }
        }
    }

    #[inline]
    pub fn take_notification(&mut self) -> Option<Feedback> {
        self.notifications.pop()
    }

    /// Gives a queue pair its pacer, or takes it away, after a change of state.
    pub fn follow_state(&mut self, qp: &mut QueuePair, agenda: &mut Agenda) {
        let has_plugin = self.interests != Interests::empty();
        let is_controlled = qp.state.receives()
            && !qp.service.is_datagram()
            && !qp.service.is_dynamic()
            && (has_plugin || self.limits_windows());
        let event = match (qp.envelope.as_ref().filter(|_| is_controlled), &qp.pacer) {
            (Some(envelope), None) => {
                qp.pacer = Some(Box::new(Pacer::new(self.window_limit, self.interests)));
                let (destination, mtu) = (envelope.destination.halves(), qp.connection().mtu);
                Event::Opened(Opened { qp: qp.number.0, destination, mtu })
            }
            (None, Some(_)) => {
                qp.pacer = None;
                // A last NAK may wait behind a paced read response.
                agenda.add(Task::Send, qp);
                Event::Closed(qp.number.0)
            }
            _ => return,
        };
        self.events.extend(has_plugin.then_some(event));
    }

    /// Returns whether the plugin wants to know.
    #[inline]
    fn tell(&mut self, qp: &QueuePair, interest: Interests, event: Event) -> bool {
        let wanted = qp.pacer.is_some() && self.interests.contains(interest);
        self.events.extend(wanted.then_some(event));
        wanted
    }

    pub fn traffic_class(&self, class: u8) -> u8 {
        let reacts = self.interests.intersects(Interests::MARKED | Interests::ECHOED);
        if reacts { ecn::capable(class) } else { class }
    }

    pub fn knob(&self, name: &str) -> Option<u32> {
        self.knobs.iter().find(|knob| knob.name == name).map(|knob| knob.value)
    }

    pub fn turn_knob(&mut self, name: &str, value: u32) -> bool {
        let takes = |knob: &Knob| knob.name == name && (knob.least..=knob.most).contains(&value);
        let Some(position) = self.knobs.iter().position(takes) else { return false };
        self.knobs[position].value = value;
        let tuned = Event::Tuned(Tuned { knob: position as u32, value });
        self.events.extend((self.interests != Interests::empty()).then_some(tuned));
        true
    }

    #[inline]
    pub fn sent(&mut self, qp: &QueuePair, bytes: u32) {
        if bytes > 0 {
            self.tell(qp, Interests::SENT, Event::Sent(Sent { qp: qp.number.0, bytes }));
        }
    }

    /// Returns whether that may have opened the window.
    #[inline]
    pub fn acknowledged(&mut self, qp: &mut QueuePair, next: Psn, now: Nanos) -> bool {
        let Some(pacer) = &mut qp.pacer else { return false };
        let (bytes, round_trip) = pacer.land(next, now);
        let echoed = pacer.take_arrived_echo();
        let acknowledged = Acknowledged { qp: qp.number.0, bytes, round_trip, echoed };
        self.tell(qp, Interests::ACKNOWLEDGED, Event::Acknowledged(acknowledged));
        qp.has_bursts_in(Lane::Requests)
    }

    pub fn lost(&mut self, qp: &mut QueuePair) {
        if let Some(pacer) = &mut qp.pacer {
            pacer.forget_flight();
        }
        self.repairing(qp);
    }

    /// Unlike going back, a repair leaves the other packets in flight.
    pub fn repairing(&mut self, qp: &mut QueuePair) {
        self.tell(qp, Interests::LOST, Event::Lost(qp.number.0));
    }

    pub fn echoed(&mut self, qp: &mut QueuePair) {
        if let Some(pacer) = &mut qp.pacer {
            pacer.note_echo();
        }
    }

    pub fn marked(&mut self, qp: &mut QueuePair, was_fetched: bool) {
        if let Some(pacer) =
            qp.pacer.as_mut().filter(|_| self.interests.contains(Interests::ECHOED))
        {
            if was_fetched { pacer.note_echo() } else { pacer.owe_echo() }
        }
        self.tell(qp, Interests::MARKED, Event::Marked(qp.number.0));
    }

    pub fn notified(&mut self, qp: &QueuePair, payload: &[u8]) -> bool {
        let value = payload.get(..cnp::SIZE).map_or(0, |reserved| cnp::FEEDBACK.get(reserved));
        self.tell(qp, Interests::NOTIFIED, Event::Notified(Feedback { qp: qp.number.0, value }))
    }

    /// The queue pair has stopped sending. If its rate is why, it gets a wake-up.
    #[inline]
    pub fn paused(&mut self, qp: &mut QueuePair, now: Nanos) {
        if qp.has_bursts()
            && let Some(at) = qp.pacer.as_mut().and_then(|pacer| pacer.plan_wakeup(now))
        {
            self.wakeups.push(Reverse((at, qp.number)));
        }
    }

    #[inline]
    pub fn wake_paced(&mut self, now: Nanos, qps: &mut QueuePairs, agenda: &mut Agenda) {
        while let Some(&Reverse((at, number))) = self.wakeups.peek()
            && at <= now
        {
            self.wakeups.pop();
            let Some(qp) = qps.get_mut(&number) else { continue };
            if qp.pacer.as_mut().is_some_and(|pacer| pacer.take_wakeup(at)) {
                agenda.add(Task::Send, qp);
            }
        }
    }
}
