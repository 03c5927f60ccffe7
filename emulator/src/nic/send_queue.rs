//! The requests of a queue pair, from the device's decoding to their completion.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::Hardware;
use super::hardware::Task;
use crate::ids::{Key, Qpn};
use crate::limits;
use crate::net::Envelope;
use crate::plugin::wit::device::{Completion, Operation, RequestDone, RequestFlags, Segment};
use crate::plugin::wit::{Status, transport};

pub type Segments = SmallVec<[Segment; 1]>;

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
}

#[derive(Default)]
pub struct SendQueue {
    requests: VecDeque<Request>,
    /// The id of the oldest request. Later ones count on from it.
    first_id: u32,
    /// How many of the oldest are being carried out.
    pub started: usize,
    /// Where the requests that have started are going.
    pub last_target: Option<transport::Target>,
    /// A doorbell has rung, and the device has not yet run out of entries.
    pub ring_has_more: bool,
    /// How many more the fetch in progress may bring.
    pub demanded: u32,
}

impl SendQueue {
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn room(&self) -> usize {
        limits::REQUESTS_PER_QP.saturating_sub(self.len())
    }

    pub fn push(&mut self, request: Request) {
        self.requests.push_back(request);
    }

    /// The oldest request that has not started, and its id.
    pub fn next(&self) -> Option<(u32, &Request)> {
        Some((self.first_id.wrapping_add(self.started as u32), self.requests.get(self.started)?))
    }

    /// The local keys of the requests that have started.
    pub fn keys_in_use(&self) -> impl Iterator<Item = Key> {
        let segments = self.requests.range(..self.started).flat_map(|request| &request.segments);
        segments.filter_map(|segment| segment.key.map(Key))
    }

    pub fn oldest_started(&self) -> Option<&Request> {
        self.started_with_id(self.first_id)
    }

    #[inline]
    pub fn started_with_id(&self, id: u32) -> Option<&Request> {
        let position = id.wrapping_sub(self.first_id) as usize;
        self.requests.get(position).filter(|_| position < self.started)
    }
}

impl Hardware {
    /// The next request to start has been carried out without packets, or has failed.
    pub fn end_local_request(&mut self, number: Qpn, status: Status) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        let queue = &mut qp.send_queue;
        let Some(request) = queue.requests.get_mut(queue.started) else { return };
        if status == Status::Success {
            request.is_done = true;
            queue.started += 1;
            self.agenda.add(Task::Start, qp);
            self.complete_requests(number, 0, status);
        } else if queue.started == 0 {
            self.fail_request(number, status);
        } else {
            request.operation = Operation::Malformed(status);
        }
    }

    /// Completes up to `count` of the oldest requests, which makes room for those that waited.
    /// With success, those that were done already complete too, and do not count.
    pub fn complete_requests(&mut self, number: Qpn, mut count: usize, status: Status) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        let (queue, succeeded) = (&mut qp.send_queue, status == Status::Success);
        while (queue.started > 0 || !succeeded)
            && let Some(&Request { tag, flags, length, is_done, .. }) = queue.requests.front()
            && (count > 0 || (is_done && succeeded))
        {
            if !succeeded || flags.contains(RequestFlags::SIGNALLED) {
                let done = RequestDone { qp: number.0, tag, length, status };
                self.reports.completions.push(Completion::Request(done));
            }
            queue.requests.pop_front();
            queue.first_id = queue.first_id.wrapping_add(1);
            queue.started = queue.started.saturating_sub(1);
            count -= usize::from(!is_done);
            self.requests -= 1;
        }

        if queue.started == 0 && queue.len() > 0 {
            self.agenda.add(Task::Start, qp);
        }
        if qp.wants_fetch() {
            self.agenda.add(Task::Fetch, qp);
        }
    }
}
