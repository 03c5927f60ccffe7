//! From a doorbell to the transport: the device decodes work entries, and they start in order.

use anyhow::{Context, Result, ensure};
use smallvec::SmallVec;

use super::Hardware;
use super::debugging::describe_request;
use super::dma::take_segments;
use super::hardware::Task;
use super::queue_pair::QueuePair;
use super::send_queue::{Request, Segments};
use crate::ids::Qpn;
use crate::limits;
use crate::net::Envelope;
use crate::plugin::wit::device::{self, Demand, Destination, Operation, RequestFlags};
use crate::plugin::wit::transport::{Event, Post, Target};
use crate::plugin::wit::{Message, QpState, Service, Status};
use crate::plugin::{Blame, Device, PluginError, PluginKind};

const QPS_PER_ROUND: usize = 64;
/// Shared evenly by the queue pairs of a round.
const REQUESTS_PER_ROUND: usize = 512;
/// Requests that the device or the engine carries out itself, such as loading a key.
const LOCAL_REQUESTS_PER_ROUND: usize = 64;
const ATOMIC_BYTES: u64 = 8;

pub fn fetch_requests(
    hardware: &mut Box<Hardware>,
    device: &mut Device,
) -> Result<(), PluginError> {
    let demands = hardware.demand_requests();
    if demands.is_empty() {
        return Ok(());
    }
    let batch = device.fetch_requests(hardware, &demands)?;
    hardware.queue_requests(&batch).blame(PluginKind::Device)?;

    for demand in demands {
        let Some(qp) = hardware.qps.get_mut(&Qpn(demand.queue)) else { continue };
        let unmet = std::mem::take(&mut qp.send_queue.demanded);
        qp.send_queue.ring_has_more |= unmet == 0;
        if qp.wants_fetch() {
            hardware.agenda.add(Task::Fetch, qp);
        }
        if unmet < demand.count {
            hardware.agenda.add(Task::Start, qp);
        }
    }
    Ok(())
}

pub fn start_requests(
    hardware: &mut Box<Hardware>,
    device: &mut Device,
) -> Result<(), PluginError> {
    let mut local_budget = LOCAL_REQUESTS_PER_ROUND;
    while local_budget > 0 && hardware.agenda.len(Task::Start) > 0 {
        let Some((qp, request)) = hardware.start_next_qp() else { continue };
        local_budget -= 1;
        let status = match request {
            LocalRequest::Execute { tag } => device.execute(hardware, qp.0, tag)?,
            LocalRequest::End(status) => status,
        };
        hardware.end_local_request(qp, status);
    }
    Ok(())
}

enum LocalRequest {
    Execute { tag: u32 },
    End(Status),
}

impl Hardware {
    fn demand_requests(&mut self) -> SmallVec<[Demand; QPS_PER_ROUND]> {
        let waiting = self.agenda.len(Task::Fetch).min(QPS_PER_ROUND);
        // Past the limit, whose turn finds room is luck. So a crowd of senders stays well under it.
        let share = (limits::REQUESTS / 4 / self.agenda.len(Task::Send).max(1)).max(1);
        let mut demands = SmallVec::new();
        for _ in 0..waiting {
            let Some(qp) = self.agenda.next(Task::Fetch, &mut self.qps) else { continue };
            let count = match self.requests < limits::REQUESTS {
                true => {
                    let room = qp.send_queue.room().min(share.saturating_sub(qp.send_queue.len()));
                    room.min(REQUESTS_PER_ROUND / waiting) as u32
                }
                false => u32::from(qp.send_queue.len() == 0),
            };
            if qp.wants_fetch() && count > 0 {
                qp.send_queue.ring_has_more = false;
                qp.send_queue.demanded = count;
                demands.push(Demand { queue: qp.number.0, count, longest_frame: 0 });
            }
        }
        demands
    }

    fn queue_requests(&mut self, batch: &device::Requests) -> Result<()> {
        let mut segments = &batch.segments[..];
        for requests in batch.requests.chunk_by(|a, b| a.qp == b.qp) {
            let number = Qpn(requests[0].qp);
            let qp = self.qps.get_mut(&number).with_context(|| format!("no {number}"))?;
            let demanded = &mut qp.send_queue.demanded;
            ensure!(requests.len() <= *demanded as usize, "it gave {number} too many requests");
            *demanded -= requests.len() as u32;
            for request in requests {
                let segments = take_segments(&mut segments, request.segments)?;
                let request = checked(qp, request, segments, &batch.destinations)?;
                if let Some(tracer) = &self.debugging.tracer {
                    tracer.emit(
                        self.now,
                        &self.name,
                        "request",
                        describe_request(number, &request),
                    );
                }
                qp.send_queue.push(request);
                self.requests += 1;
            }
        }
        Ok(())
    }

    /// Starts what the next queue pair on the agenda can start, up to one that takes no packets.
    fn start_next_qp(&mut self) -> Option<(Qpn, LocalRequest)> {
        let qp = self.agenda.next(Task::Start, &mut self.qps)?;
        let number = qp.number;
        if qp.state.flushes_requests() {
            self.complete_requests(number, usize::MAX, Status::Flushed);
            return None;
        }
        while qp.state == QpState::ReadyToSend {
            let (id, request) = qp.send_queue.next()?;
            let is_oldest = qp.send_queue.started == 0;
            let turns_away = qp.service == Service::DynamicInitiator
                && request.envelope.is_some()
                && (qp.send_queue.last_target != Some(request.target)
                    || qp.envelope.as_ref() != request.envelope.as_deref());
            if (turns_away || request.flags.contains(RequestFlags::FENCED)) && !is_oldest {
                break;
            }
            if turns_away {
                qp.envelope = request.envelope.as_deref().cloned();
                qp.send_queue.last_target = Some(request.target);
                continue;
            }
            match request.operation {
                Operation::Message(message) => self.transport_events.push(Event::Post(Post {
                    qp: number.0,
                    id,
                    length: request.length,
                    solicited: request.flags.contains(RequestFlags::SOLICITED),
                    target: request.target,
                    message,
                })),
                Operation::Frame(_) => self.agenda.add(Task::Send, qp),
                Operation::Local(index) => {
                    // An earlier request may need the key as it is, for a resend or a response.
                    let is_needed =
                        qp.send_queue.keys_in_use().any(|key| self.keys.reaches(key, index));
                    return (!is_needed)
                        .then_some((number, LocalRequest::Execute { tag: request.tag }));
                }
                Operation::Nothing => return Some((number, LocalRequest::End(Status::Success))),
                Operation::Malformed(status) => {
                    return is_oldest.then_some((number, LocalRequest::End(status)));
                }
            }
            qp.send_queue.started += 1;
        }
        None
    }
}

/// A request that its queue pair cannot carry out becomes one that fails in its turn.
#[inline]
fn checked(
    qp: &QueuePair,
    request: &device::Request,
    segments: Segments,
    destinations: &[Destination],
) -> Result<Request> {
    let (target, envelope) = match request.target {
        device::Target::Peer => (Target::Peer, None),
        device::Target::Queue(queue) => (Target::Queue(queue), None),
        device::Target::Destination(position) => {
            let to = destinations.get(position as usize).context("it named no destination")?;
            (Target::Recipient(to.recipient), Some(Box::new(Envelope::new(&to.path))))
        }
    };
    let length: u64 = segments.iter().map(|segment| u64::from(segment.length)).sum();
    let is_addressed = qp.service.is_datagram() || qp.service.is_dynamic();
    let has_way = if is_addressed { envelope.is_some() } else { qp.envelope.is_some() };
    let longest = if qp.service.is_datagram() { qp.connection.mtu.into() } else { u32::MAX }
        .min(qp.longest_message);
    let operation = match request.operation {
        Operation::Message(_) if !qp.service.has_transport() || !has_way => {
            Operation::Malformed(Status::LocalOperation)
        }
        Operation::Message(_) if length > longest.into() => {
            Operation::Malformed(Status::LocalLength)
        }
        Operation::Message(Message::Atomic(_)) if length != ATOMIC_BYTES => {
            Operation::Malformed(Status::LocalLength)
        }
        Operation::Frame(_) if qp.service != Service::Ethernet => {
            Operation::Malformed(Status::LocalOperation)
        }
        Operation::Frame(_) if length > limits::OFFLOAD_BYTES as u64 => {
            Operation::Malformed(Status::LocalLength)
        }
        operation => operation,
    };
    let device::Request { tag, flags, .. } = *request;
    Ok(Request {
        tag,
        flags,
        operation,
        target,
        envelope,
        segments,
        length: length as u32,
        is_done: false,
    })
}
