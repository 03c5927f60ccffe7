//! The requests of a queue pair, from the device's decoding to their completion.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::Hardware;
use super::hardware::Task;
use crate::ids::Qpn;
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
    /// Completes up to `count` of the oldest requests, which makes room for those that waited.
    pub fn complete_requests(&mut self, number: Qpn, count: usize, status: Status) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        let queue = &mut qp.send_queue;
        let count = count.min(queue.len());
        for Request { tag, flags, length, .. } in queue.requests.drain(..count) {
            if status != Status::Success || flags.contains(RequestFlags::SIGNALLED) {
                let done = RequestDone { qp: number.0, tag, length, status };
                self.reports.completions.push(Completion::Request(done));
            }
        }
        queue.first_id = queue.first_id.wrapping_add(count as u32);
        queue.started = queue.started.saturating_sub(count);
        self.requests -= count;

        if queue.started == 0 && queue.len() > 0 {
            self.agenda.add(Task::Start, qp);
        }
        if qp.wants_fetch() {
            self.agenda.add(Task::Fetch, qp);
        }
    }
}
