//! The requests of a queue pair, from the device's decoding to their completion.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use super::segments::Segments;
use crate::base::ids::Key;
use crate::base::limits;
use crate::net::Envelope;
use crate::wit::device::{Operation, RequestFlags};
use crate::wit::tags::TagDone;
use crate::wit::{Status, transport};

pub struct Request {
    pub tag: u32,
    pub flags: RequestFlags,
    pub operation: Operation,
    pub target: transport::Target,
    /// The way of a request that names its destination.
    pub envelope: Option<Box<Envelope>>,
    pub segments: Segments,
    pub length: u32,
    /// It took no packets, and waits only to complete in order.
    pub is_done: bool,
    /// The device knows nothing of such a request.
    pub rendezvous: Option<Box<Rendezvous>>,
}

pub enum Rendezvous {
    /// Reads the data, and is reported as this.
    Fetch(TagDone),
    /// Sends these bytes.
    Finish(Vec<u8>),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Pause {
    #[default]
    None,
    /// The device is to hear when nothing is in progress any more.
    Draining,
    Quiet,
}

#[derive(Default)]
pub struct SendQueue {
    requests: VecDeque<Request>,
    /// The id of the oldest request. Later ones count on from it.
    first_id: u32,
    /// How many of the oldest are being carried out.
    started: usize,
    /// Those that have started and end in any order, by their ids. They have left `requests`, so
    /// that a slow one holds no other back.
    apart: BTreeMap<u32, Request>,
    /// Where the requests that have started are going.
    target: Option<transport::Target>,
    /// A doorbell has rung, and the device has not yet run out of entries.
    ring_has_more: bool,
    demanded: u32,
    pause: Pause,
}

impl SendQueue {
    #[inline]
    pub fn len(&self) -> usize {
        self.requests.len() + self.apart.len()
    }

    /// Whether any request is being carried out.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.started > 0 || !self.apart.is_empty()
    }

    #[inline]
    pub fn started(&self) -> usize {
        self.started
    }

    #[inline]
    pub fn room(&self) -> usize {
        limits::REQUESTS_PER_QP.saturating_sub(self.len())
    }

    #[inline]
    pub fn ring(&mut self) {
        self.ring_has_more = true;
    }

    #[inline]
    pub fn wants_more(&self) -> bool {
        self.ring_has_more && self.room() > 0
    }

    #[inline]
    pub fn begin_fetch(&mut self, count: u32) {
        (self.ring_has_more, self.demanded) = (false, count);
    }

    /// How many more the fetch in progress may bring.
    #[inline]
    pub fn demanded(&self) -> usize {
        self.demanded as usize
    }

    #[inline]
    pub fn push(&mut self, request: Request) {
        self.demanded -= 1;
        self.requests.push_back(request);
    }

    pub fn push_own(&mut self, request: Request) {
        self.requests.push_back(request);
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.pause != Pause::None
    }

    pub fn pause(&mut self, tells_when_drained: bool) {
        if !self.is_paused() {
            self.pause = if tells_when_drained { Pause::Draining } else { Pause::Quiet };
        }
    }

    pub fn go_on(&mut self) {
        self.pause = Pause::None;
    }

    /// True once for each pause.
    #[inline]
    pub fn has_just_drained(&mut self) -> bool {
        let has = self.pause == Pause::Draining && !self.is_busy();
        if has {
            self.pause = Pause::Quiet;
        }
        has
    }

    /// The tags of the device's requests that have not started, which it must give again.
    pub fn give_back(&mut self) -> Vec<u32> {
        let waiting = self.requests.split_off(self.started);
        let (own, given): (Vec<_>, Vec<_>) =
            waiting.into_iter().partition(|it| it.rendezvous.is_some());
        self.requests.extend(own);
        self.ring_has_more |= !given.is_empty();
        given.into_iter().map(|request| request.tag).collect()
    }

    /// Returns how many of the demanded requests did not come.
    #[inline]
    pub fn end_fetch(&mut self) -> u32 {
        self.ring_has_more |= self.demanded == 0;
        mem::take(&mut self.demanded)
    }

    /// The oldest request that has not started, and its id.
    #[inline]
    pub fn next(&self) -> Option<(u32, &Request)> {
        Some((self.first_id.wrapping_add(self.started as u32), self.requests.get(self.started)?))
    }

    #[inline]
    pub fn start_next(&mut self) {
        self.started += 1;
    }

    /// For a queue that starts none in the other way.
    pub fn start_next_apart(&mut self) {
        self.apart.extend(self.requests.pop_front().map(|request| (self.first_id, request)));
        self.first_id = self.first_id.wrapping_add(1);
    }

    pub fn take_apart(&mut self, id: u32) -> Option<Request> {
        self.apart.remove(&id)
    }

    pub fn first_apart(&self) -> Option<u32> {
        self.apart.first_key_value().map(|(&id, _)| id)
    }

    /// The next request has been carried out without packets, or will fail in its turn.
    pub fn settle_next(&mut self, status: Status) {
        let Some(request) = self.requests.get_mut(self.started) else { return };
        if status == Status::Success {
            request.is_done = true;
            self.started += 1;
        } else {
            request.operation = Operation::Malformed(status);
        }
    }

    pub fn is_aimed_at(&self, target: transport::Target) -> bool {
        self.target == Some(target)
    }

    pub fn aim_at(&mut self, target: transport::Target) {
        self.target = Some(target);
    }

    /// The local keys of the requests that have started.
    pub fn keys_in_use(&self) -> impl Iterator<Item = Key> {
        let started = self.requests.range(..self.started).chain(self.apart.values());
        started.flat_map(|request| &request.segments).filter_map(|segment| segment.key.map(Key))
    }

    #[inline]
    pub fn oldest_started(&self) -> Option<&Request> {
        self.started_with_id(self.first_id)
    }

    #[inline]
    pub fn started_with_id(&self, id: u32) -> Option<&Request> {
        let position = id.wrapping_sub(self.first_id) as usize;
        if position < self.started { self.requests.get(position) } else { self.apart.get(&id) }
    }

    /// Removes up to `count` of the oldest. With success, those that were done already go too, and
    /// do not count. Returns how many went.
    #[inline]
    pub fn retire(
        &mut self,
        mut count: usize,
        succeeded: bool,
        mut visit: impl FnMut(&Request),
    ) -> usize {
        let before = self.len();
        while (self.started > 0 || !succeeded)
            && let Some(request) = self.requests.front()
            && (count > 0 || (request.is_done && succeeded))
        {
            visit(request);
            count -= usize::from(!(request.is_done && succeeded));
            self.requests.pop_front();
            self.first_id = self.first_id.wrapping_add(1);
            self.started = self.started.saturating_sub(1);
        }
        before - self.len()
    }
}
