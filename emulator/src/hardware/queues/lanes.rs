//! The bursts that wait in a queue pair.

use anyhow::{Result, ensure};
use wasmnic_spec::roce::Psn;

use super::burst::{Burst, Lane, Payload};
use super::queue_pair::{Gate, QueuePair};
use crate::base::ids::Nanos;
use crate::base::limits;
use crate::net::Envelope;
use crate::wit::Service;

impl QueuePair {
    /// Returns how many packets are dropped for want of room.
    #[inline]
    pub fn queue_burst(&mut self, burst: Burst) -> Result<u32> {
        let lane = &mut self.lanes[burst.lane() as usize];
        if lane.len() == limits::BURSTS {
            // A peer can ask faster than we answer. It will ask again.
            let is_response = burst.lane() == Lane::Responses;
            ensure!(is_response, "it queued more than {} bursts", limits::BURSTS);
            return Ok(burst.packets());
        }
        match burst.is_repair {
            true => lane.insert(lane.partition_point(|it| it.is_repair), burst),
            false => lane.push_back(burst),
        }
        Ok(0)
    }

    pub fn clear_lane(&mut self, lane: Lane) {
        self.lanes[lane as usize].clear();
    }

    pub fn withdraw_bursts_of(&mut self, request: u32) {
        let is_its =
            |burst: &Burst| matches!(burst.payload, Payload::Request(it) if it.id == request);
        self.lanes[Lane::Requests as usize].retain(|burst| !is_its(burst));
    }

    pub fn withdraw_responses(&mut self, from: Psn) {
        self.lanes[Lane::Responses as usize].retain(|burst| burst.last_psn().since(from) < 0);
    }

    #[inline]
    pub fn has_bursts_in(&self, lane: Lane) -> bool {
        !self.lanes[lane as usize].is_empty()
    }

    #[inline]
    pub fn has_bursts(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.is_empty())
    }

    pub fn has_work_in(&self, lane: Lane) -> bool {
        match self.service {
            Service::Ethernet => lane == Lane::Requests && self.send_queue.started() > 0,
            _ => self.has_bursts_in(lane),
        }
    }

    #[inline(always)]
    pub fn has_gate(&self, lane: Lane) -> bool {
        self.gates[lane as usize] != Gate::Absent
    }

    #[inline(always)]
    pub fn is_gated(&self, lane: Lane) -> bool {
        matches!(self.gates[lane as usize], Gate::Closed | Gate::Waiting)
    }

    /// How many of a turn's packets it may use.
    #[inline(always)]
    pub fn share_of_turn(&self, lane: Lane, packets: usize) -> usize {
        match self.gates[lane as usize] {
            Gate::Open(allowed) => packets.min(allowed.into()),
            _ => packets,
        }
    }

    #[inline(always)]
    pub fn may_send(&self, lane: Lane, now: Nanos) -> bool {
        self.lanes[lane as usize].front().is_some_and(|burst| match (&self.pacer, &burst.payload) {
            _ if self.paging.waits(lane.stream()) => false,
            (_, Payload::None) => true,
            _ if self.is_gated(lane) => false,
            (None, _) => true,
            (Some(pacer), _) => pacer.allows(lane == Lane::Requests && !burst.is_repair, now),
        })
    }

    /// Where the oldest burst is going, unless its request is over.
    #[inline(always)]
    pub(super) fn way_of(&self, lane: Lane) -> Option<&Envelope> {
        let burst = self.lanes[lane as usize].front()?;
        match burst.payload {
            Payload::Request(bytes) => self.way_of_request(bytes.id),
            _ => burst.way_back.as_deref().or(self.envelope.as_ref()),
        }
    }

    /// For one that has started, and is not over.
    #[inline(always)]
    pub fn way_of_request(&self, id: u32) -> Option<&Envelope> {
        self.send_queue.started_with_id(id)?.envelope.as_deref().or(self.envelope.as_ref())
    }
}
