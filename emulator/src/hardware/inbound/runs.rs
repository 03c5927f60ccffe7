//! The RoCE packets of this round, kept until the transport has said what to do with them.

use std::collections::BTreeMap;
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
    packets: Vec<Packet>,
    runs: Vec<Run>,
    /// By their first packets, the runs that the transport wants kept after this round.
    to_hold: BTreeMap<u32, (Place, u32)>,
    held: Held,
    /// The held packets that the next step is to see again.
    released: Vec<Place>,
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
        User {
            qp: Some(self.qp),
            protection_domain: self.protection_domain,
            right,
            is_responder: true,
        }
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
        self.packets[run.first as usize..][..run.count as usize].iter()
    }

    #[inline]
    pub fn first(&self, run: Run) -> &Packet {
        &self.packets[run.first as usize]
    }

    #[inline]
    pub fn latest(&self) -> Option<&Packet> {
        self.packets.last()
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
        self.packets.push(packet);
    }

    /// Adds to the latest run for as long as `next` has a successor of its last packet. Returns
    /// those.
    #[inline(always)]
    pub fn follow(&mut self, mut next: impl FnMut(&Packet) -> Option<Packet>) -> &[Packet] {
        let before = self.packets.len();
        while let Some(latest) = self.packets.last()
            && let Some(packet) = next(latest)
        {
            self.packets.push(packet);
        }
        let added = &self.packets[before..];
        self.runs.last_mut().into_iter().for_each(|run| run.count += added.len() as u32);
        added
    }

    pub fn hold(&mut self, run: Run) -> bool {
        let place = (run.qp, bth::PSN.get(self.first(run).header()));
        let is_held =
            !self.to_hold.contains_key(&run.first) && self.held.reserve(place, run.count as usize);
        self.to_hold.extend(is_held.then_some((run.first, (place, run.count))));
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
        while let Some((first, (place, count))) = self.to_hold.pop_last() {
            let packets = self.packets.drain(first as usize..(first + count) as usize);
            packets.rev().for_each(|packet| self.held.keep(place, packet));
        }
        // In reverse, so that the pool hands the same buffers out in the same order again.
        self.packets.drain(..).rev().for_each(|packet| pool.recycle(packet.into_frame()));
    }
}
