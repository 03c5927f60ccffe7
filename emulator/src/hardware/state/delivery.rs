//! Plain Ethernet frames, from steering to receive queues.

use std::mem;

use wasmnic_spec::inet::{ethernet, ethertype, vlan};

use super::hardware::Hardware;
use crate::hardware::eswitch::Choice;
use crate::hardware::inbound::flags_of;
use crate::memory::User;
use crate::net::{Frame, FramePool, Headers, Mac, checksum};
use crate::wit::device::{Completion, FrameDone};
use crate::wit::{Counter, DropCause, Status};

const ADDRESSES: usize = ethernet::ETHERTYPE.byte_offset();

impl Hardware {
    /// Chooses the frame's queues and asks for their entries. Returns the frame if it has none.
    pub(super) fn steer(&mut self, frame: Frame, headers: Headers) -> Option<Frame> {
        let before = self.steered.len();
        self.steering.steer(&frame, &headers, &mut self.counters, |choice| {
            self.receive_queues.want_entry_for_frame(choice.queue, frame.len());
            self.steered.choose(choice);
        });
        if self.steered.len() == before {
            self.counters.port().not_steered += u64::from(frame.echo().loopback_domain.is_none());
            return Some(frame);
        }
        self.counters.port().received.ethernet.count(Mac::destination_of(&frame), frame.len(), 1);
        self.steered.keep(frame, headers);
        None
    }

    /// Once the entries have been fetched.
    #[inline]
    pub fn deliver_frames(&mut self, pool: &mut FramePool) {
        if self.steered.len() > 0 {
            let mut steered = mem::take(&mut self.steered);
            steered
                .drain(pool, |frame, headers, choice| self.deliver_frame(frame, headers, choice));
            self.steered = steered;
        }
    }

    fn deliver_frame(&mut self, frame: &[u8], headers: &Headers, choice: Choice) {
        let Some(&queue) = self.receive_queues.settings(choice.queue) else {
            return self.counters.count_drops(DropCause::NoQueuePair, 1);
        };
        let strips = |&(kind, _): &_| queue.strip_vlan && kind == ethertype::CUSTOMER_VLAN;
        let stripped_vlan = headers.vlan.filter(strips).map(|(_, tag)| tag);
        let removed = if stripped_vlan.is_some() { vlan::SIZE } else { 0 };
        let length = frame.len() - removed;
        let Some(entry) = self.receive_queues.entry_for_frame(choice.queue, length) else {
            return self.counters.count(queue.counter_set, Counter::OutOfBuffer);
        };
        if length as u64 > entry.capacity {
            self.counters.port().too_long_to_receive += 1;
            self.counters.port().too_long_for_entry += 1;
            return self.receive_queues.give_back(choice.queue, entry);
        }

        let (dma, user) = (self.dma(), User::local(None, queue.protection_domain));
        let placed = dma.scatter(user, &entry.segments, 0, &frame[..ADDRESSES]).and_then(|()| {
            dma.scatter(user, &entry.segments, ADDRESSES, &frame[ADDRESSES + removed..])
        });
        if let Err(cause) = placed {
            self.counters.count_drops(DropCause::Refused, 1);
            self.note_denial(format_args!("receive queue {:#x}", choice.queue.0), cause);
            self.receive_queues.give_back(choice.queue, entry);
            let status = Status::LocalProtection;
            return self.receive_queues.fail(choice.queue, status, self.now, &mut self.reports);
        }
        self.reports.complete(Completion::Frame(FrameDone {
            queue: choice.queue.0,
            tag: entry.tag,
            length: length as u32,
            flags: flags_of(frame, headers, choice.hashed),
            sum: checksum::sum(&frame[ethernet::SIZE + removed..]),
            stripped_vlan,
            hash: choice.hash,
            flow_tag: choice.flow_tag,
        }));
    }
}
