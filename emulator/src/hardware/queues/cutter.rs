//! Cuts a queue pair's oldest burst into packets.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use wasmnic_spec::roce::{Psn, bth};

use super::burst::{Burst, Lane, Payload};
use super::pacer::Pacer;
use super::queue_pair::QueuePair;
use super::send_queue::Rendezvous;
use crate::base::ids::Nanos;
use crate::memory::{Denied, Dma, User};
use crate::net::{Envelope, Frame, FramePool, Priority};
use crate::wit::device::Segment;

/// A sender loses nothing but time at a page fault, and its peer's patience is finite.
const PAGED_IN_AT_ONCE: u32 = 2 << 20;

/// What one lane has sent at one go.
#[derive(Default)]
pub struct Turn {
    pub packets: usize,
    /// Those that congestion control is told of.
    pub bytes: u32,
    /// What the transport wants to know has left.
    pub told_psn: Option<Psn>,
    pub stop: Option<Stop>,
}

/// Why a lane that may send has not.
#[derive(Clone, Copy)]
pub enum Stop {
    NoCredit,
    /// It must wait for a turn at that one.
    OtherPriority(Priority),
    Denied(Psn, Denied),
}

pub struct Cutter<'a> {
    bursts: &'a mut VecDeque<Burst>,
    lane: Lane,
    envelope: &'a Envelope,
    segments: &'a [Segment],
    rendezvous: Option<&'a Rendezvous>,
    user: User,
    pacer: Option<&'a mut Pacer>,
    is_acknowledged: bool,
    /// Packets whose PSNs are multiples of this ask for an acknowledgement.
    ack_interval: Option<NonZeroU32>,
    now: Nanos,
    /// The size on the wire of the packet that is being made, if it counts.
    charged: u32,
}

impl<'a> Cutter<'a> {
    /// Nothing if the lane is empty, or must wait.
    #[inline(always)]
    pub fn of(qp: &'a mut QueuePair, lane: Lane, now: Nanos) -> Option<Self> {
        while qp.may_send(lane, now) && qp.way_of(lane).is_none() {
            // A late acknowledgement can complete a request whose resend still waits here.
            qp.lanes[lane as usize].pop_front();
        }
        qp.may_send(lane, now).then_some(())?;
        let user = qp.local_user();
        let bursts = &mut qp.lanes[lane as usize];
        if let Some(way_back) = &bursts[0].way_back {
            qp.envelope = Some(Envelope::clone(way_back));
        }
        let request = match bursts[0].payload {
            Payload::Request(bytes) => qp.send_queue.started_with_id(bytes.id),
            _ => None,
        };
        Some(Self {
            bursts,
            lane,
            envelope: request.and_then(|it| it.envelope.as_deref()).or(qp.envelope.as_ref())?,
            segments: request.map_or(&[], |request| &request.segments),
            rendezvous: request.and_then(|request| request.rendezvous.as_deref()),
            user,
            pacer: qp.pacer.as_deref_mut(),
            is_acknowledged: lane == Lane::Requests && qp.service.is_reliable(),
            ack_interval: NonZeroU32::new(qp.settings.connection.ack_interval.into()),
            now,
            charged: 0,
        })
    }

    #[inline(always)]
    pub fn envelope(&self) -> &'a Envelope {
        self.envelope
    }

    /// How many of the next packets differ only in their PSNs and payload.
    #[inline(always)]
    pub fn alike_ahead(&self) -> usize {
        let mut middles = self.bursts[0].middles_ahead();
        if let Some(pacer) = self.pacer.as_deref().filter(|_| middles > 0) {
            middles = middles.min(pacer.unhindered(self.size_of_next(), self.is_acknowledged));
        }
        self.before_ack_request().map_or(middles, |before| before.min(middles)) as usize
    }

    /// On the wire.
    #[inline(always)]
    fn size_of_next(&self) -> u32 {
        let burst = &self.bursts[0];
        let headers = self.envelope.bytes().len() + burst.next_header().len();
        (headers + Envelope::tail_length(burst.next_length() as usize)) as u32
    }

    /// How many packets come before the next that the interval makes ask for an acknowledgement.
    #[inline(always)]
    fn before_ack_request(&self) -> Option<u32> {
        let interval = self.ack_interval.filter(|_| self.is_acknowledged)?;
        Some((interval.get() - self.next_psn().value() % interval) % interval)
    }

    #[inline(always)]
    fn next_psn(&self) -> Psn {
        self.bursts[0].psn
    }

    /// The headers of the next packet, and the length of its payload. A packet after which the
    /// sender pauses asks for an acknowledgement, unless the pacer knows better.
    #[inline(always)]
    pub fn begin_packet(&mut self, pool: &mut FramePool, ends_turn: bool) -> (Frame, usize) {
        let burst = &self.bursts[0];
        let (outer, inner) = (self.envelope.bytes(), burst.next_header());
        let length = burst.next_length() as usize;
        let mut frame = pool.take_for(outer.len() + inner.len());
        let (start, header) = frame.grow(outer.len() + inner.len()).split_at_mut(outer.len());
        start.copy_from_slice(outer);
        header.copy_from_slice(inner);
        bth::PSN.set(header, burst.psn.value());

        let ends_repair = burst.is_repair && burst.is_at_last();
        let mut asks = ends_turn || ends_repair;
        self.charged = match burst.payload {
            Payload::None => 0,
            _ => self.size_of_next(),
        };
        if let Some(pacer) = &mut self.pacer {
            if self.charged > 0 {
                let fetches = if let Payload::Request(it) = burst.payload { it.fetches } else { 0 };
                pacer.charge(self.charged, fetches, self.now);
                if self.is_acknowledged {
                    let packets = fetches.div_ceil(burst.mtu).max(1);
                    let bytes = self.charged.saturating_add(fetches);
                    pacer.take_off(burst.psn, packets, bytes, self.now);
                    let is_last = burst.is_at_last();
                    asks = pacer.asks_for_ack(ends_turn || ends_repair, is_last, self.now);
                }
            }
            if self.lane == Lane::Responses && pacer.take_echo() {
                bth::BECN.set(header, true);
            }
        }
        if (self.is_acknowledged && asks) || self.before_ack_request() == Some(0) {
            bth::ACK_REQUEST.set(header, true);
        }
        if let Some(pacer) = self.pacer.as_mut().filter(|pacer| pacer.collects_hops()) {
            pacer.attach_hops(&mut frame, self.charged > 0);
        }
        (frame, length)
    }

    /// Stands for [`Self::begin_packet`] if the next packet is like the one that was begun last.
    #[inline(always)]
    pub fn begin_alike(&mut self) -> Psn {
        let psn = self.next_psn();
        if let Some(pacer) = self.pacer.as_deref_mut().filter(|_| self.is_acknowledged) {
            pacer.take_off(psn, 1, self.charged, self.now);
        }
        psn
    }

    #[inline(always)]
    pub fn fill(&self, dma: Dma, payload: &mut [u8]) -> Result<(), Denied> {
        match self.bursts[0].payload {
            Payload::None => Ok(()),
            Payload::Request(it) => match self.rendezvous {
                Some(Rendezvous::Finish(bytes)) => dma.pass_on(bytes, payload),
                _ => dma.gather(self.user, self.segments, it.offset as usize, payload),
            },
            Payload::Memory { user, key, address } => dma.read(user, key, address, payload),
        }
    }

    /// The packet has left. Returns whether the same burst has another that may follow at once.
    #[inline(always)]
    pub fn end_packet(&mut self, turn: &mut Turn) -> bool {
        let burst = &mut self.bursts[0];
        turn.packets += 1;
        turn.bytes += self.charged;
        let is_last = burst.is_at_last();
        let is_furthest = || turn.told_psn.is_none_or(|told| burst.psn.since(told) > 0);
        if self.lane == Lane::Requests {
            // The transport would start to wait for an answer.
            let is_unasked = self.pacer.as_ref().is_some_and(|pacer| pacer.has_paused_unasked());
            turn.told_psn = (!is_unasked).then_some(burst.psn);
        } else if burst.answers_fetch && is_last && is_furthest() {
            turn.told_psn = Some(burst.psn);
        }
        if is_last {
            self.bursts.pop_front();
            return false;
        }
        burst.advance();
        let needs_window = self.lane == Lane::Requests && !burst.is_repair;
        self.pacer.as_ref().is_none_or(|pacer| pacer.allows(needs_window, self.now))
    }

    /// The packet's memory was not accessible.
    #[cold]
    pub fn abandon_packet(self, cause: Denied) -> Stop {
        // No acknowledgement will come for it, so it must not hold the window shut.
        self.pacer.into_iter().for_each(Pacer::forget_flight);
        let burst = &self.bursts[0];
        Stop::Denied(burst.psn, cause.within(burst.remaining.min(PAGED_IN_AT_ONCE).into()))
    }
}
