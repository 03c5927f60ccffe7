//! What a queue pair does with its requests: checks them, starts them in order, and completes them.

use anyhow::{Context, Result};

use super::agenda::Agenda;
use super::briefing::Briefing;
use super::queue_pair::{QueuePair, Task};
use super::segments::{Segments, take_segments};
use super::send_queue::{Rendezvous, Request, SendQueue};
use crate::base::ids::Qpn;
use crate::base::limits;
use crate::hardware::report::Reports;
use crate::memory::Keys;
use crate::net::Envelope;
use crate::wit::device::{
    self, Completion, Demand, Destination, Operation, RequestDone, RequestFlags, Segment,
};
use crate::wit::tags::{TagDone, TagStep};
use crate::wit::transport::{Event, Post, Target};
use crate::wit::{AtomicOperation, Message, RemoteMemory, Service, Status, Trailer};

/// A request that takes no packets.
pub enum LocalRequest {
    Execute { tag: u32 },
    End(Status),
}

impl QueuePair {
    #[inline]
    pub fn send_queue(&self) -> &SendQueue {
        &self.send_queue
    }

    #[inline]
    pub fn ring(&mut self, agenda: &mut Agenda) {
        self.send_queue.ring();
        agenda.add_if_it_wants_fetch(self);
    }

    #[inline]
    pub fn begin_fetch(&mut self, most: usize) -> Option<Demand> {
        let count = most.min(self.send_queue.room()) as u32;
        (self.wants_fetch() && count > 0).then(|| {
            self.send_queue.begin_fetch(count);
            Demand { queue: self.number.0, count, longest_frame: 0 }
        })
    }

    /// Takes a request that was demanded, and its segments from the front of the batch's. Returns
    /// it as it will be carried out, and its length.
    #[inline]
    pub fn accept(
        &mut self,
        request: &device::Request,
        segments: &mut &[Segment],
        destinations: &[Destination],
    ) -> Result<(device::Request, u32)> {
        let (segments, length) = take_segments(segments, request.segments)?;
        let (target, envelope) = match request.target {
            device::Target::Peer => (Target::Peer, None),
            device::Target::Queue(queue) => (Target::Queue(queue), None),
            device::Target::Destination(position) => {
                let to = destinations.get(position as usize).context("it named no destination")?;
                (Target::Recipient(to.recipient), Some(Box::new(Envelope::new(&to.path))))
            }
        };
        let flaw = self.flaw_of(request.operation, length, envelope.is_some());
        let operation = flaw.map_or(request.operation, Operation::Malformed);
        let (&device::Request { tag, flags, .. }, length) = (request, length as u32);
        let kept = Request {
            tag,
            flags,
            operation,
            target,
            envelope,
            segments,
            length,
            is_done: false,
            rendezvous: None,
        };
        self.send_queue.push(kept);
        Ok((device::Request { operation, ..*request }, length))
    }

    /// Why it cannot carry out a request, which then fails in its turn.
    #[inline]
    fn flaw_of(&self, operation: Operation, length: u64, names_way: bool) -> Option<Status> {
        let service = self.service;
        let is_addressed = service.is_unconnected() || service.is_dynamic();
        let has_way = if is_addressed { names_way } else { self.envelope.is_some() };
        let is_send = matches!(operation, Operation::Message(Message::Send(_)));
        let is_ethernet = matches!(operation, Operation::Frame(_) | Operation::Frames(_));
        let is_one_packet = service.is_datagram() || (service.is_unconnected() && is_send);
        let longest = if is_one_packet { self.connection().mtu.into() } else { u32::MAX };
        Some(match operation {
            Operation::Message(_) if !service.has_transport() || !has_way => Status::LocalOperation,
            Operation::Message(_) if length > longest.min(self.settings.longest_message).into() => {
                Status::LocalLength
            }
            Operation::Message(Message::Atomic(it)) if length != segment_bytes(it.operation) => {
                Status::LocalLength
            }
            Operation::Frames(offloads) if offloads.segment_size > 0 => Status::LocalOperation,
            _ if is_ethernet && service != Service::Ethernet => Status::LocalOperation,
            _ if is_ethernet && length > limits::OFFLOAD_BYTES as u64 => Status::LocalLength,
            _ => return None,
        })
    }

    #[inline]
    pub fn end_fetch(&mut self, demand: &Demand, agenda: &mut Agenda) {
        let unmet = self.send_queue.end_fetch();
        agenda.add_if_it_wants_fetch(self);
        if unmet < demand.count {
            agenda.add(Task::Start, self);
        }
    }

    /// Starts the requests that can start, up to one that takes no packets.
    #[inline]
    pub fn start_requests(
        &mut self,
        keys: &Keys,
        briefing: &mut Briefing,
        agenda: &mut Agenda,
    ) -> Option<LocalRequest> {
        while self.starts_requests() {
            let (id, request) = self.send_queue.next()?;
            let is_oldest = self.send_queue.started() == 0;
            let turns_away = self.service == Service::DynamicInitiator
                && request.envelope.is_some()
                && (!self.send_queue.is_aimed_at(request.target)
                    || self.envelope.as_ref() != request.envelope.as_deref());
            let waits_for_all = turns_away || request.flags.contains(RequestFlags::FENCED);
            if waits_for_all && self.send_queue.is_busy() {
                break;
            }
            if turns_away {
                self.envelope = request.envelope.as_deref().cloned();
                self.send_queue.aim_at(request.target);
                continue;
            }
            match request.operation {
                Operation::Message(message) => briefing.tell(Event::Post(Post {
                    qp: self.number.0,
                    id,
                    length: request.length,
                    solicited: request.flags.contains(RequestFlags::SOLICITED),
                    target: request.target,
                    message,
                })),
                Operation::Frame(_) | Operation::Frames(_) => agenda.add(Task::Send, self),
                Operation::Local(index) => {
                    // An earlier request may need the key as it is, for a resend or a response.
                    let is_needed = self.send_queue.keys_in_use().any(|it| keys.reaches(it, index));
                    return (!is_needed).then_some(LocalRequest::Execute { tag: request.tag });
                }
                Operation::Nothing => return Some(LocalRequest::End(Status::Success)),
                Operation::Malformed(status) => {
                    return is_oldest.then_some(LocalRequest::End(status));
                }
            }
            match self.service {
                Service::ReliableDatagram => self.send_queue.start_next_apart(),
                _ => self.send_queue.start_next(),
            }
        }
        None
    }

    /// Adds two requests: one reads a rendezvous's data, and then the other says so.
    pub fn fetch_rendezvous(
        &mut self,
        (source, target): (RemoteMemory, Segment),
        done: TagDone,
        finish: Vec<u8>,
        agenda: &mut Agenda,
    ) {
        let own = |message, length, rendezvous| Request {
            tag: 0,
            flags: RequestFlags::empty(),
            operation: Operation::Message(message),
            target: Target::Peer,
            envelope: None,
            segments: Segments::new(),
            length,
            is_done: false,
            rendezvous: Some(Box::new(rendezvous)),
        };
        let read = own(Message::Read(source), target.length, Rendezvous::Fetch(done));
        let send =
            own(Message::Send(Trailer::None), finish.len() as u32, Rendezvous::Finish(finish));
        self.send_queue.push_own(Request { segments: [target].into(), ..read });
        self.send_queue.push_own(Request { flags: RequestFlags::FENCED, ..send });
        agenda.add(Task::Start, self);
    }

    /// Returns the tags of the requests that it has given back.
    pub fn pause(&mut self, reports: &mut Reports) -> Vec<u32> {
        self.send_queue.pause(true);
        self.report_if_drained(reports);
        self.send_queue.give_back()
    }

    /// After a failure that it survives.
    pub fn halt(&mut self) {
        self.send_queue.pause(false);
    }

    pub fn go_on(&mut self, agenda: &mut Agenda) {
        self.send_queue.go_on();
        agenda.add(Task::Start, self);
        agenda.add_if_it_wants_fetch(self);
    }

    #[inline]
    fn report_if_drained(&mut self, reports: &mut Reports) {
        if self.send_queue.has_just_drained() {
            reports.raise(device::Event::Drained(self.number.0));
        }
    }

    pub fn settle_local_request(&mut self, status: Status, agenda: &mut Agenda) {
        self.send_queue.settle_next(status);
        if status == Status::Success {
            agenda.add(Task::Start, self);
        }
    }

    /// Completes up to `count` of the oldest requests, which makes room for those that waited.
    /// Returns how many are gone.
    #[inline]
    pub fn complete_requests(
        &mut self,
        count: usize,
        status: Status,
        reports: &mut Reports,
        agenda: &mut Agenda,
    ) -> usize {
        let (qp, succeeded) = (self.number, status == Status::Success);
        let gone = self.send_queue.retire(count, succeeded, |it| report(qp, it, status, reports));
        self.report_if_drained(reports);
        self.use_room(agenda);
        gone
    }

    /// Completes one of the requests that were started apart. Returns whether there was one.
    #[inline]
    pub fn finish_request(
        &mut self,
        id: u32,
        status: Status,
        reports: &mut Reports,
        agenda: &mut Agenda,
    ) -> bool {
        let Some(request) = self.send_queue.take_apart(id) else { return false };
        report(self.number, &request, status, reports);
        self.use_room(agenda);
        true
    }

    #[inline]
    fn use_room(&mut self, agenda: &mut Agenda) {
        if self.send_queue.started() == 0 && self.send_queue.next().is_some() {
            agenda.add(Task::Start, self);
        }
        agenda.add_if_it_wants_fetch(self);
    }
}

#[inline]
fn report(Qpn(qp): Qpn, request: &Request, status: Status, reports: &mut Reports) {
    let &Request { tag, flags, length, .. } = request;
    match request.rendezvous.as_deref() {
        None if status != Status::Success || flags.contains(RequestFlags::SIGNALLED) => {
            reports.complete(Completion::Request(RequestDone { qp, tag, length, status }));
        }
        Some(&Rendezvous::Fetch(done)) => {
            let step = if status == Status::Success { TagStep::Filled } else { TagStep::Cancelled };
            reports.complete(Completion::Tagged(TagDone { step, ..done }));
        }
        _ => {}
    }
}

/// For its result, and for the operands that no header has.
fn segment_bytes(atomic: AtomicOperation) -> u64 {
    match atomic {
        AtomicOperation::Masked(it) => (it.operand_bytes() + u32::from(it.size)).into(),
        _ => size_of::<u64>() as u64,
    }
}
