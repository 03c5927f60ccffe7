//! Tells the congestion plugin what happens, and holds queue pairs to the limits that it sets.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use wasmnic_spec::roce::{CNP_OPCODE, Psn, bth, cnp};

use super::hardware::Task;
use super::queue_pair::QueuePair;
use super::wire::Wire;
use super::{Hardware, Link};
use crate::ids::{Nanos, Qpn};
use crate::net::ecn;
use crate::plugin::wit::congestion::{
    Acknowledged, Action, Event, Feedback, Interests, Knob, Opened, Sent, Tuned,
};
use crate::plugin::{self, Checksum, PluginError};

/// How much lateness a paced sender may make up for, since real timers are coarse.
const CATCH_UP: Nanos = 20_000;
const NANOS_PER_SECOND: u64 = 1_000_000_000;
/// Unacknowledged packets that are remembered one by one. Further ones join the last.
const FLIGHT_RECORDS: usize = 4096;

#[derive(Default)]
pub struct Congestion {
    pub interests: Interests,
    pub knobs: Vec<Knob>,
    /// The NIC's own cap on each queue pair's window.
    pub window_limit: Option<u32>,
    pub events: Vec<Event>,
    timer: Option<Nanos>,
    /// When queue pairs that their rate holds back may send again.
    wakeups: BinaryHeap<Reverse<(Nanos, Qpn)>>,
    notifications: Vec<Feedback>,
}

/// A connected queue pair has one if the plugin is interested in anything, or windows are capped.
#[derive(Default)]
pub struct Pacer {
    bits_per_second: Option<u64>,
    window: Option<u32>,
    next_packet: Nanos,
    /// When the last packet was due, and its size.
    last_packet: (Nanos, u32),
    wakeup: Option<Nanos>,
    /// A mark has arrived since the last response left.
    echo_due: bool,
    echo_arrived: bool,
    /// Where marks are echoed, the end that reads sees those on its responses, and so has the say.
    paces_fetches: bool,
    flight: VecDeque<InFlight>,
    bytes_in_flight: u64,
}

/// A packet, or the responses that a read has asked for.
struct InFlight {
    last: Psn,
    packets: u32,
    bytes: u64,
    sent_at: Nanos,
}

impl Pacer {
    pub fn allows(&self, needs_window: bool, now: Nanos) -> bool {
        let window_open =
            self.window.is_none_or(|window| self.bytes_in_flight < window.max(1).into());
        self.next_packet <= now && (window_open || !needs_window)
    }

    pub fn forget_flight(&mut self) {
        self.flight.clear();
        self.bytes_in_flight = 0;
    }

    pub fn take_echo(&mut self) -> bool {
        std::mem::take(&mut self.echo_due)
    }

    /// A new rate also applies to the gap that has begun, which at a low rate may be long.
    fn set_rate(&mut self, bits_per_second: Option<u64>) {
        self.bits_per_second = bits_per_second;
        let (start, bytes) = self.last_packet;
        let gap = |rate: u64| u64::from(bytes).saturating_mul(8 * NANOS_PER_SECOND) / rate.max(1);
        self.next_packet = start.saturating_add(bits_per_second.map_or(0, gap));
    }

    pub fn window(&self) -> Option<u32> {
        self.window
    }

    /// Accounts for a packet, and for the bytes that it asks the peer to send.
    pub fn charge(&mut self, bytes: u32, fetches: u32, now: Nanos) {
        let bytes = bytes.saturating_add(if self.paces_fetches { fetches } else { 0 });
        self.last_packet = (self.next_packet.max(now.saturating_sub(CATCH_UP)), bytes);
        self.set_rate(self.bits_per_second);
    }

    /// The bytes stay in flight until their PSNs are acknowledged.
    pub fn take_off(&mut self, first: Psn, packets: u32, bytes: u32, now: Nanos) {
        // A selective resend is of a packet that is in flight already.
        if self.flight.back().is_some_and(|latest| first.since(latest.last) <= 0) {
            return;
        }
        self.bytes_in_flight += u64::from(bytes);
        let full = self.flight.len() == FLIGHT_RECORDS;
        let joined = self.flight.pop_back_if(|_| full).map_or(0, |latest| latest.bytes);
        let (last, bytes) = (first.plus(packets - 1), u64::from(bytes) + joined);
        self.flight.push_back(InFlight { last, packets, bytes, sent_at: now });
    }

    /// Returns the bytes before `next` that were in flight, and how long the latest took.
    fn land(&mut self, next: Psn, now: Nanos) -> (u32, Option<Nanos>) {
        let (mut bytes, mut round_trip) = (0, None);
        while let Some(oldest) = self.flight.front_mut() {
            let left = u32::try_from(oldest.last.since(next) + 1).unwrap_or(0);
            if left >= oldest.packets {
                break;
            }
            let bytes_left = oldest.bytes * u64::from(left) / u64::from(oldest.packets);
            bytes += oldest.bytes - bytes_left;
            round_trip = Some(now.saturating_sub(oldest.sent_at));
            (oldest.packets, oldest.bytes) = (left, bytes_left);
            self.flight.pop_front_if(|oldest| oldest.packets == 0);
        }
        self.bytes_in_flight -= bytes;
        (bytes.try_into().unwrap_or(u32::MAX), round_trip)
    }
}

impl Congestion {
    pub fn deadline(&self) -> Option<Nanos> {
        self.timer.into_iter().chain(self.wakeups.peek().map(|Reverse((at, _))| *at)).min()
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
        self.events.push(Event::Tuned(Tuned { knob: position as u32, value }));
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
        let echoed = std::mem::take(&mut pacer.echo_arrived);
        let acknowledged = Acknowledged { qp: qp.number.0, bytes, round_trip, echoed };
        self.tell(qp, Interests::ACKNOWLEDGED, Event::Acknowledged(acknowledged));
        !qp.request_lane.is_empty()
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
            pacer.echo_arrived = true;
        }
    }

    pub fn marked(&mut self, qp: &mut QueuePair, was_fetched: bool) {
        if let Some(pacer) =
            qp.pacer.as_mut().filter(|_| self.interests.contains(Interests::ECHOED))
        {
            *(if was_fetched { &mut pacer.echo_arrived } else { &mut pacer.echo_due }) = true;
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
        let waits = !qp.request_lane.is_empty() || !qp.response_lane.is_empty();
        let Some(pacer) = qp.pacer.as_mut().filter(|pacer| waits && pacer.next_packet > now) else {
            return;
        };
        if pacer.wakeup.is_none_or(|planned| pacer.next_packet < planned) {
            pacer.wakeup = Some(pacer.next_packet);
            self.wakeups.push(Reverse((pacer.next_packet, qp.number)));
        }
    }
}

/// A queue pair must have its first window before the transport asks for a read.
pub fn open(hardware: &mut Hardware, plugin: &mut plugin::Congestion) -> Result<(), PluginError> {
    match hardware.congestion.events.iter().any(|event| matches!(event, Event::Opened(_))) {
        true => step(hardware, plugin),
        false => Ok(()),
    }
}

pub fn step(hardware: &mut Hardware, plugin: &mut plugin::Congestion) -> Result<(), PluginError> {
    let (congestion, now) = (&mut hardware.congestion, hardware.now);
    if congestion.events.is_empty() && congestion.timer.is_none_or(|deadline| deadline > now) {
        return Ok(());
    }
    if congestion.interests == Interests::empty() {
        congestion.events.clear();
        return Ok(());
    }
    let outcome = plugin.step(now, &congestion.events)?;
    congestion.events.clear();
    congestion.timer = outcome.deadline;
    for action in outcome.actions {
        match action {
            Action::Notify(feedback) => congestion.notifications.push(feedback),
            Action::Allow(allowance) => {
                let Some(qp) = hardware.qps.get_mut(&Qpn(allowance.qp)) else { continue };
                let Some(pacer) = &mut qp.pacer else { continue };
                pacer.set_rate(allowance.bits_per_second);
                pacer.window = allowance.window.into_iter().chain(congestion.window_limit).min();
                if !qp.request_lane.is_empty() || !qp.response_lane.is_empty() {
                    hardware.agenda.add(Task::Send, qp);
                }
            }
        }
    }
    Ok(())
}

impl Hardware {
    pub(super) fn follow_state_in_congestion(&mut self, number: Qpn) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        let controlled = qp.state.receives()
            && !qp.service.is_datagram()
            && !qp.service.is_dynamic()
            && (self.congestion.interests != Interests::empty()
                || self.congestion.window_limit.is_some());
        match (qp.envelope.as_ref().filter(|_| controlled), &qp.pacer) {
            (Some(envelope), None) => {
                let (destination, mtu) = (envelope.destination.halves(), qp.connection.mtu);
                self.congestion.events.push(Event::Opened(Opened {
                    qp: number.0,
                    destination,
                    mtu,
                }));
                let window = self.congestion.window_limit;
                let paces_fetches = self.congestion.interests.contains(Interests::ECHOED);
                qp.pacer = Some(Box::new(Pacer { window, paces_fetches, ..Pacer::default() }));
            }
            (None, Some(_)) => {
                self.congestion.events.push(Event::Closed(number.0));
                qp.pacer = None;
                // A last NAK may wait behind a paced read response.
                self.agenda.add(Task::Send, qp);
            }
            _ => {}
        }
    }

    pub(super) fn wake_paced(&mut self) {
        while let Some(&Reverse((at, number))) = self.congestion.wakeups.peek()
            && at <= self.now
        {
            self.congestion.wakeups.pop();
            let Some(qp) = self.qps.get_mut(&number) else { continue };
            if qp.pacer.as_mut().is_some_and(|it| it.wakeup.take_if(|due| *due == at).is_some()) {
                self.agenda.add(Task::Send, qp);
            }
        }
    }

    pub(super) fn send_notifications(
        &mut self,
        icrc: &mut Checksum,
        link: &mut Link,
    ) -> Result<(), PluginError> {
        while let Some(feedback) = self.congestion.notifications.pop() {
            let qp = self.qps.get(&Qpn(feedback.qp)).filter(|qp| qp.pacer.is_some());
            let Some((qp, envelope)) = qp.and_then(|qp| Some((qp, qp.envelope.as_ref()?))) else {
                continue;
            };
            let mut packet = [0; bth::SIZE + cnp::SIZE];
            bth::OPCODE.set(&mut packet, CNP_OPCODE);
            bth::PARTITION_KEY.set(&mut packet, qp.connection.partition_key);
            bth::BECN.set(&mut packet, true);
            bth::DESTINATION_QP.set(&mut packet, qp.connection.remote_qp);
            cnp::FEEDBACK.set(&mut packet[bth::SIZE..], feedback.value);
            let (port, steering, counters) = (&self.port, &self.steering, &mut self.counters);
            let mut wire = Wire { icrc, link, port, steering, counters, sender: qp.number };
            let mut frame = wire.link.switch.pool.take();
            frame.append(envelope.bytes());
            frame.append(&packet);
            wire.counters.port.notifications_sent += 1;
            wire.send(envelope, frame, 0, |_, _| Ok(()))?.expect("it has no payload");
        }
        Ok(())
    }
}
