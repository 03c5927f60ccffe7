//! The RoCE packets of this round, kept until the transport has said what to do with them.

use std::mem;

use anyhow::{Result, ensure};
use wasmnic_spec::roce::bth;

use super::held::{Held, Place};
use super::packet::Packet;
use crate::base::ids::{Qpn, QueueId};
use crate::base::limits;
use crate::memory::User;
use crate::net::FramePool;
use crate::wit::keys::Access;

#[derive(Default)]
pub struct Runs {
    /// Each with where it goes after this round, if the transport wants it kept.
    packets: Vec<(Packet, Option<Place>)>,
    runs: Vec<Run>,
    held: Held,
    /// The held packets that the next step is to see again.
    released: Vec<Place>,
    /// The frame just before was a middle packet with no congestion signal, and is the last one
    /// here. What was found out about it holds for those that follow it.
    is_predictable: bool,
}

/// Consecutive packets for one queue pair, which the transport sees as one event.
#[derive(Clone, Copy)]
pub struct Run {
    pub qp: Qpn,
    /// Where its receive entries come from.
    pub queue: Option<QueueId>,
    /// For XRC, that of the receive queue; absent if the queue pair may not use that queue.
    pub protection_domain: Option<u32>,
    pub takes_receive: bool,
    first: u32,
    count: u32,
}

impl Run {
    #[inline]
    pub fn user(&self, right: Access) -> User {
        User { qp: Some(self.qp), protection_domain: self.protection_domain, right }
    }
}

impl Runs {
    #[inline]
    pub fn len(&self) -> usize {
        self.runs.len()
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<Run> {
        self.runs.get(id as usize).copied()
    }

    #[inline]
    pub fn packets(&self, run: Run) -> impl DoubleEndedIterator<Item = &Packet> {
        self.packets[run.first as usize..][..run.count as usize].iter().map(|(packet, _)| packet)
    }

    #[inline]
    pub fn first(&self, run: Run) -> &Packet {
        &self.packets[run.first as usize].0
    }

    #[inline]
    pub fn latest(&self) -> Option<&Packet> {
        self.packets.last().map(|(packet, _)| packet)
    }

    #[inline]
    pub fn predictor(&self) -> Option<&Packet> {
        self.latest().filter(|_| self.is_predictable)
    }

    #[inline]
    pub fn set_predictable(&mut self, is_predictable: bool) {
        self.is_predictable = is_predictable;
    }

    /// Begins a run with the packet that is kept next, and returns its id.
    #[inline]
    pub fn begin(
        &mut self,
        qp: Qpn,
        (queue, protection_domain): (Option<QueueId>, Option<u32>),
        takes_receive: bool,
    ) -> u32 {
        let first = self.packets.len() as u32;
        self.runs.push(Run { qp, queue, protection_domain, takes_receive, first, count: 1 });
        self.runs.len() as u32 - 1
    }

    /// The packet that is kept next belongs to the latest run.
    #[inline]
    pub fn extend_latest(&mut self) {
        self.runs.last_mut().into_iter().for_each(|run| run.count += 1);
    }

    #[inline]
    pub fn keep(&mut self, packet: Packet) {
        self.packets.push((packet, None));
    }

    pub fn hold(&mut self, run: Run) -> bool {
        let packets = &mut self.packets[run.first as usize..][..run.count as usize];
        let place = (run.qp, bth::PSN.get(packets[0].0.header()));
        let is_held = packets[0].1.is_none() && self.held.reserve(place, packets.len());
        if is_held {
            packets.iter_mut().for_each(|(_, kept_at)| *kept_at = Some(place));
        }
        is_held
    }

    pub fn release(&mut self, qp: Qpn, psn: u32) -> Result<()> {
        ensure!(self.released.len() < limits::PENDING_EVENTS, "it released too many packets");
        self.released.push((qp, psn));
        Ok(())
    }

    pub fn released(&self) -> usize {
        self.released.len()
    }

    /// In the order of their release.
    pub fn take_released(&mut self) -> Vec<(Qpn, Packet)> {
        let with_qp =
            |place: Place| self.held.take(place).into_iter().rev().map(move |it| (place.0, it));
        mem::take(&mut self.released).into_iter().flat_map(with_qp).collect()
    }

    pub fn forget_held(&mut self, qp: Qpn) {
        self.held.forget(qp);
    }

    /// The transport has had its step.
    pub fn finish(&mut self, pool: &mut FramePool) {
        self.runs.clear();
        // In reverse, so that the pool hands the same buffers out in the same order again.
        for (packet, kept_at) in self.packets.drain(..).rev() {
            match kept_at {
                Some(place) => self.held.keep(place, packet),
                None => pool.recycle(packet.into_frame()),
            }
        }
    }
}
