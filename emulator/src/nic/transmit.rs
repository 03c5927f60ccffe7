//! Cuts bursts into packets, with payload from guest memory, and shares the link among senders.

use super::access::{Denied, User};
use super::dma::Dma;
use super::hardware::Task;
use super::paging::Stream;
use super::queue_pair::QueuePair;
use super::wire::{Wire, tail_length};
use super::{Hardware, Link};
use crate::ids::{Key, Qpn};
use crate::plugin::wit::Service;
use crate::plugin::wit::transport::{Event, Sent, Stalled};
use crate::plugin::{Checksum, PluginError};
use smallvec::SmallVec;
use wasmnic_spec::roce::{Psn, bth};

/// More would leave the cache before the receiver copies them out, and fewer take more plugin calls.
const PACKETS_PER_ROUND: usize = 64;
/// A queue pair's share of a round when many wait.
const SHORTEST_TURN: usize = 16;
/// A sender loses nothing but time at a page fault, and its peer's patience is finite.
const PAGED_IN_AT_ONCE: u32 = 2 << 20;

/// Bytes that have yet to be sent as packets with consecutive PSNs.
pub struct Burst {
    pub payload: Payload,
    pub remaining: u32,
    pub psn: Psn,
    pub begun: bool,
    pub is_repair: bool,
    /// It is the response to a read or an atomic.
    pub answers_fetch: bool,
    /// The one that its headers were made for. The queue pair's may have changed since.
    pub mtu: u32,
    /// Of the first, the middle and the last packets.
    pub header_lengths: [u8; 3],
    pub headers: SmallVec<[u8; 64]>,
}

pub enum Payload {
    None,
    Request { id: u32, offset: u32, fetches: u32 },
    Memory { user: User, key: Key, address: u64 },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Requests,
    Responses,
}

impl Lane {
    fn stream(self) -> Stream {
        if self == Self::Requests { Stream::Requests } else { Stream::Responses }
    }
}

impl Burst {
    pub fn last_psn(&self) -> Psn {
        self.psn.plus(self.remaining.saturating_sub(1) / self.mtu)
    }

    #[inline]
    fn next_header(&self, is_last: bool) -> &[u8] {
        let [first, middle, _] = self.header_lengths.map(usize::from);
        match (self.begun, is_last) {
            (false, _) => &self.headers[..first],
            (true, false) => &self.headers[first..first + middle],
            (true, true) => &self.headers[first + middle..],
        }
    }

    #[inline]
    fn advance(&mut self, bytes: u32) {
        self.begun = true;
        self.remaining -= bytes;
        self.psn = self.psn.plus(1);
        match &mut self.payload {
            Payload::None => {}
            Payload::Request { offset, .. } => *offset = offset.saturating_add(bytes),
            Payload::Memory { address, .. } => *address = address.wrapping_add(bytes.into()),
        }
    }
}

pub fn send(
    hardware: &mut Hardware,
    icrc: &mut Checksum,
    link: &mut Link,
) -> Result<(), PluginError> {
    hardware.wake_paced();
    hardware.send_notifications(icrc, link)?;

    let mut budget = PACKETS_PER_ROUND;
    for waiting in (1..=hardware.agenda.len(Task::Send)).rev() {
        let turn = (budget / waiting).max(SHORTEST_TURN).min(link.switch.room(link.port));
        if budget == 0 || turn == 0 {
            break;
        }
        let sent = match hardware.agenda.next(Task::Send, &mut hardware.qps) {
            None => 0,
            Some(&mut QueuePair { number, service: Service::Ethernet, .. }) => {
                hardware.send_frames(number, turn, link)
            }
            Some(&mut QueuePair { number, .. }) => {
                hardware.send_packets(number, turn, icrc, link)?
            }
        };
        budget = budget.saturating_sub(sent.max(1));
    }
    Ok(())
}

impl Hardware {
    /// Gives each lane of a queue pair a turn, and returns how many packets left.
    fn send_packets(
        &mut self,
        number: Qpn,
        turn: usize,
        icrc: &mut Checksum,
        link: &mut Link,
    ) -> Result<usize, PluginError> {
        let Some(qp) = self.qps.get_mut(&number) else { return Ok(0) };
        let dma = Dma::new(&self.keys, &self.memory);
        let (port, steering, sender) = (&self.port, &self.steering, qp.target.unwrap_or(number));
        let mut wire = Wire { icrc, link, port, steering, counters: &mut self.counters, sender };
        let (mut total, mut stalls) = (0, SmallVec::<[_; 2]>::new());
        for lane in [Lane::Responses, Lane::Requests] {
            let sent = take_turn(qp, lane, turn, dma, &mut wire, self.now)?;
            total += sent.packets;
            self.congestion.sent(qp, sent.bytes);
            if let Some(psn) = sent.told_psn.map(Psn::value) {
                let response = lane == Lane::Responses;
                self.transport_events.push(Event::Sent(Sent { qp: number.0, psn, response }));
            }
            stalls.extend(sent.stalled.map(|(psn, cause)| (lane, psn, cause)));
        }
        if qp.may_send(Lane::Responses, self.now) || qp.may_send(Lane::Requests, self.now) {
            self.agenda.add(Task::Send, qp);
        } else {
            self.congestion.paused(qp, self.now);
        }
        stalls.into_iter().for_each(|(lane, psn, cause)| self.stall(number, lane, psn, cause));
        Ok(total)
    }

    /// A lane whose memory is not accessible waits for its page, or else is given up.
    #[cold]
    fn stall(&mut self, number: Qpn, lane: Lane, psn: Psn, cause: Denied) {
        if !self.may_retry(number, lane.stream(), cause)
            && let Some(qp) = self.qps.get_mut(&number)
        {
            let response = lane == Lane::Responses;
            if response { &mut qp.response_lane } else { &mut qp.request_lane }.clear();
            let stalled = Stalled { qp: number.0, psn: psn.value(), response };
            self.transport_events.push(Event::Stalled(stalled));
        }
    }
}

impl QueuePair {
    #[inline]
    fn may_send(&self, lane: Lane, now: u64) -> bool {
        let bursts = if lane == Lane::Requests { &self.request_lane } else { &self.response_lane };
        bursts.front().is_some_and(|burst| match (&self.pacer, &burst.payload) {
            _ if self.paging.waits(lane.stream()) => false,
            (None, _) | (_, Payload::None) => true,
            (Some(pacer), _) => pacer.allows(lane == Lane::Requests && !burst.is_repair, now),
        })
    }
}

#[derive(Default)]
struct Turn {
    packets: usize,
    bytes: u32,
    /// What the transport wants to know has left.
    told_psn: Option<Psn>,
    stalled: Option<(Psn, Denied)>,
}

#[inline]
fn take_turn(
    qp: &mut QueuePair,
    lane: Lane,
    length: usize,
    dma: Dma,
    wire: &mut Wire,
    now: u64,
) -> Result<Turn, PluginError> {
    let mut turn = Turn::default();
    let (local_user, unheard_by) = (qp.local_user(), qp.is_deaf_to_itself.then_some(qp.number));
    let acknowledged = lane == Lane::Requests && qp.service.is_reliable();
    while turn.packets < length && qp.may_send(lane, now) {
        let bursts =
            if lane == Lane::Requests { &mut qp.request_lane } else { &mut qp.response_lane };
        let Some(burst) = bursts.front_mut() else { break };
        let request = match burst.payload {
            Payload::Request { id, .. } => qp.send_queue.started_with_id(id),
            _ => None,
        };
        let envelope = request.and_then(|it| it.envelope.as_deref()).or(qp.envelope.as_ref());
        // A late acknowledgement can complete a request whose resend still waits here.
        let wanted = request.is_some() || lane == Lane::Responses;
        let Some(envelope) = envelope.filter(|_| wanted) else {
            bursts.pop_front();
            continue;
        };

        let bytes = burst.remaining.min(burst.mtu);
        let is_last = bytes == burst.remaining;
        let header = burst.next_header(is_last);
        let mut frame = wire.link.switch.pool.take_for(envelope.bytes().len() + header.len());
        frame.append(envelope.bytes());
        frame.append(header);
        frame.unheard_by = unheard_by;

        let mut pauses = turn.packets + 1 == length || (burst.is_repair && is_last);
        let mut charged = 0;
        if !matches!(burst.payload, Payload::None) {
            charged = (frame.len() + tail_length(bytes as usize)) as u32;
            if let Some(pacer) = &mut qp.pacer {
                let fetches =
                    if let Payload::Request { fetches, .. } = burst.payload { fetches } else { 0 };
                pacer.charge(charged, fetches, now);
                if acknowledged {
                    pacer.take_off(
                        burst.psn,
                        fetches.div_ceil(burst.mtu).max(1),
                        charged.saturating_add(fetches),
                        now,
                    );
                }
                pauses |= !pacer.allows(lane == Lane::Requests, now);
            }
        }
        let header = &mut frame[envelope.bytes().len()..];
        bth::PSN.set(header, burst.psn.value());
        if acknowledged && pauses {
            bth::ACK_REQUEST.set(header, true);
        }
        if lane == Lane::Responses && qp.pacer.as_mut().is_some_and(|pacer| pacer.take_echo()) {
            bth::BECN.set(header, true);
        }
        let sent = wire.send(envelope, frame, bytes as usize, |payload, crc| {
            let dma = dma.summing(crc);
            match (&burst.payload, request) {
                (&Payload::Request { offset, .. }, Some(request)) => {
                    dma.gather(local_user, &request.segments, offset as usize, payload)
                }
                (&Payload::Memory { user, key, address }, _) => {
                    dma.read(user, key, address, payload)
                }
                _ => Ok(()),
            }
        })?;
        if let Err(cause) = sent {
            // No acknowledgement will come for this packet, so it must not hold the window shut.
            qp.pacer.iter_mut().for_each(|pacer| pacer.forget_flight());
            turn.stalled =
                Some((burst.psn, cause.within(burst.remaining.min(PAGED_IN_AT_ONCE).into())));
            break;
        }

        turn.packets += 1;
        turn.bytes += charged;
        let is_furthest = || turn.told_psn.is_none_or(|told| burst.psn.since(told) > 0);
        if lane == Lane::Requests || (burst.answers_fetch && is_last && is_furthest()) {
            turn.told_psn = Some(burst.psn);
        }
        burst.advance(bytes);
        if is_last {
            bursts.pop_front();
        }
    }
    Ok(turn)
}
