//! Plain Ethernet: from send queues to the switch, and from steering to receive queues.

use std::mem;

use wasmnic_spec::inet::{ethernet, ethertype, vlan};

use super::access::User;
use super::dma::Dma;
use super::hardware::Task;
use super::steering::{Choice, cast_of};
use super::{Hardware, Link};
use crate::ids::Qpn;
use crate::net::{Frame, Headers, Mac, checksum, offload};
use crate::plugin::wit::device::{Completion, FrameDone, FrameFlags, Operation};
use crate::plugin::wit::steering::Hashed;
use crate::plugin::wit::{Counter, DropCause, Status};

const ADDRESSES: usize = ethernet::ETHERTYPE.byte_offset();

/// Buffers that are empty between rounds.
#[derive(Default)]
pub struct Ethernet {
    posted: Vec<u8>,
    outgoing: Vec<Frame>,
    incoming: Vec<(Frame, Headers)>,
    /// With positions in `incoming`.
    choices: Vec<(usize, Choice)>,
}

impl Hardware {
    /// Sends requests until they have made at least `turn` frames, and returns how many they made.
    pub(super) fn send_frames(&mut self, number: Qpn, turn: usize, link: &mut Link) -> usize {
        let mut sent = 0;
        while let Some(qp) = self.qps.get_mut(&number) {
            let Some(request) = qp.send_queue.oldest_started() else { break };
            let Operation::Frame(offloads) = request.operation else { break };
            if sent >= turn {
                self.agenda.add(Task::Send, qp);
                break;
            }
            let Ethernet { posted, outgoing, .. } = &mut self.ethernet;
            let length = request.length as usize;
            posted.resize(posted.len().max(length), 0);
            let (posted, domain) = (&mut posted[..length], qp.loopback_domain);
            let dma = Dma::new(&self.keys, &self.memory);
            let status = if length < ethernet::SIZE {
                Status::LocalLength
            } else if let Err(cause) = dma.gather(qp.local_user(), &request.segments, 0, posted) {
                self.note_denial(format_args!("{number}"), cause);
                self.fail_request(number, Status::LocalProtection);
                break;
            } else {
                match offload::finish(posted, offloads, &mut link.switch.pool, outgoing) {
                    Ok(()) => Status::Success,
                    Err(offload::Refusal::TooLong) => Status::LocalLength,
                    Err(offload::Refusal::CannotSegment) => Status::LocalOperation,
                }
            };
            sent += outgoing.len().max(1);
            self.send_outgoing(domain, link);
            match status {
                Status::Success => self.complete_requests(number, 1, status),
                _ => self.fail_request(number, status),
            }
        }
        sent
    }

    fn send_outgoing(&mut self, loopback_domain: u32, Link { switch, port }: &mut Link) {
        for frame in self.ethernet.outgoing.drain(..) {
            if frame.len() > self.port.max_frame {
                self.counters.port.too_long_to_send += 1;
                switch.pool.recycle(frame);
                continue;
            }
            self.counters.link.sent(&frame);
            if !self.port.enabled {
                self.counters.drops.count(DropCause::PortDisabled, 1);
                switch.pool.recycle(frame);
                continue;
            }
            self.counters.port.sent.ethernet.count(Mac::destination_of(&frame), frame.len());
            if self.port.loopback.contains(cast_of(&frame)) {
                switch.copy_to(*port, &frame, Some(loopback_domain));
            }
            switch.forward(*port, frame);
        }
    }

    /// Chooses the frame's queues and asks for their entries. Returns the frame if it has none.
    pub(super) fn steer(&mut self, frame: Frame, headers: Headers) -> Option<Frame> {
        let Ethernet { incoming, choices, .. } = &mut self.ethernet;
        let before = choices.len();
        self.steering.steer(&frame, &headers, &mut self.counters, |choice| {
            self.receive_queues.want_entry_for_frame(choice.queue, frame.len());
            choices.push((incoming.len(), choice));
        });
        if choices.len() == before {
            self.counters.port.not_steered += u64::from(frame.loopback_domain.is_none());
            return Some(frame);
        }
        self.counters.port.received.ethernet.count(Mac::destination_of(&frame), frame.len());
        incoming.push((frame, headers));
        None
    }

    fn deliver_frame(&mut self, frame: &[u8], headers: &Headers, choice: &Choice) {
        let Some(queue) = self.receive_queues.get(choice.queue) else {
            return self.counters.drops.count(DropCause::NoQueuePair, 1);
        };
        let Some(entry) = self.receive_queues.next_entry(choice.queue) else {
            return self.counters.count(queue.settings.counter_set, Counter::OutOfBuffer);
        };
        let strips = |&(kind, _): &_| queue.settings.strip_vlan && kind == ethertype::CUSTOMER_VLAN;
        let stripped_vlan = headers.vlan.filter(strips).map(|(_, tag)| tag);
        let removed = if stripped_vlan.is_some() { vlan::SIZE } else { 0 };
        let length = frame.len() - removed;
        if length as u64 > entry.capacity {
            self.counters.port.too_long_to_receive += 1;
            self.counters.port.too_long_for_entry += 1;
            return;
        }

        let (dma, user) = (self.dma(), User::local(None, queue.settings.protection_domain));
        let placed = dma.scatter(user, &entry.segments, 0, &frame[..ADDRESSES]).and_then(|()| {
            dma.scatter(user, &entry.segments, ADDRESSES, &frame[ADDRESSES + removed..])
        });
        if let Err(cause) = placed {
            self.counters.drops.count(DropCause::Refused, 1);
            self.note_denial(format_args!("receive queue {:#x}", choice.queue.0), cause);
            return self.fail_receive_queue(choice.queue, Status::LocalProtection);
        }
        self.reports.completions.push(Completion::Frame(FrameDone {
            queue: choice.queue.0,
            tag: entry.tag,
            length: length as u32,
            flags: describe(frame, headers, choice.hashed),
            sum: checksum::sum(&frame[ethernet::SIZE + removed..]),
            stripped_vlan,
            hash: choice.hash,
            flow_tag: choice.flow_tag,
        }));
        self.receive_queues.take_entry(choice.queue);
    }
}

pub fn deliver_frames(hardware: &mut Hardware, link: &mut Link) {
    if hardware.ethernet.incoming.is_empty() {
        return;
    }
    let mut buffers = mem::take(&mut hardware.ethernet);
    for (position, choice) in buffers.choices.drain(..) {
        let (frame, headers) = &buffers.incoming[position];
        hardware.deliver_frame(frame, headers, &choice);
    }
    buffers.incoming.drain(..).for_each(|(frame, _)| link.switch.pool.recycle(frame));
    hardware.ethernet = buffers;
}

fn describe(frame: &[u8], headers: &Headers, hashed: Hashed) -> FrameFlags {
    let Some(ip) = &headers.ip else { return FrameFlags::empty() };
    let transport = ip.transport.as_ref();
    let findings = [
        (FrameFlags::IPV4, !ip.is_v6),
        (FrameFlags::IPV6, ip.is_v6),
        (FrameFlags::TCP, transport.is_some_and(|it| it.is_tcp)),
        (FrameFlags::UDP, transport.is_some_and(|it| !it.is_tcp)),
        (FrameFlags::FRAGMENT, ip.fragment),
        (FrameFlags::IP_CHECKSUM_GOOD, checksum::ip_is_good(frame, ip)),
        (
            FrameFlags::TRANSPORT_CHECKSUM_GOOD,
            transport.is_some_and(|it| checksum::transport_is_good(frame, ip, it)),
        ),
        (
            FrameFlags::HASHED_ADDRESSES,
            hashed.intersects(Hashed::SOURCE_IP | Hashed::DESTINATION_IP),
        ),
        (
            FrameFlags::HASHED_PORTS,
            hashed.intersects(Hashed::SOURCE_PORT | Hashed::DESTINATION_PORT),
        ),
    ];
    let found = findings.into_iter().filter(|&(_, holds)| holds);
    found.fold(FrameFlags::empty(), |all, (flag, _)| all | flag)
}
