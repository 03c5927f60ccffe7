//! What the transport will be told in its next step.

use std::mem;

use wasmnic_spec::roce::bth;

use crate::base::ids::{Nanos, Qpn, earlier};
use crate::wit::transport::{Event, Packets, Sent};

/// No retransmission timer is shorter.
const SENT_MAY_WAIT: Nanos = 1_000_000;
/// Past this, waiting saves nothing.
const MOST_WAITING: usize = 64;

#[derive(Default)]
pub struct Brief {
    pub events: Vec<Event>,
    /// The transport headers of each `packets` event, end to end.
    pub headers: Vec<u8>,
}

#[derive(Default)]
pub struct Briefing {
    next: Brief,
    /// How many of the events are no reason for a step.
    waiting: usize,
    timer: Option<Nanos>,
}

impl Briefing {
    /// The events that call for a step.
    pub fn len(&self) -> usize {
        self.next.events.len() - self.waiting
    }

    pub fn timer(&self) -> Option<Nanos> {
        self.timer
    }

    pub fn set_timer(&mut self, deadline: Option<Nanos>) {
        self.timer = deadline;
    }

    #[inline]
    pub fn tell(&mut self, event: Event) {
        self.next.events.push(event);
    }

    /// Saves a step where an answer is about to cause one anyway.
    #[inline]
    pub fn mention(&mut self, sent: Sent) {
        self.timer = earlier(self.timer, (!sent.response).then_some(sent.at + SENT_MAY_WAIT));
        self.waiting = MOST_WAITING.min(self.waiting + 1);
        self.tell(Event::Sent(sent));
    }

    #[inline]
    pub fn begin_run(&mut self, id: u32, Qpn(qp): Qpn, header: &[u8], payload: usize) {
        let (header_length, payload_length) = (header.len() as u8, payload as u32);
        self.tell(Event::Packets(Packets { id, qp, header_length, count: 1, payload_length }));
        self.next.headers.extend_from_slice(header);
    }

    /// How many more packets the latest event takes, which is none unless it is a run.
    #[inline]
    pub fn room_in_run(&self) -> usize {
        match self.next.events.last() {
            Some(Event::Packets(run)) => (u16::MAX - run.count).into(),
            _ => 0,
        }
    }

    #[inline]
    pub fn extend_run(&mut self, packets: usize, each_payload: usize, requests_ack: bool) {
        let Brief { events, headers } = &mut self.next;
        let Some(Event::Packets(run)) = events.last_mut() else { return };
        run.count += packets as u16;
        run.payload_length += (packets * each_payload) as u32;
        if requests_ack {
            let start = headers.len() - usize::from(run.header_length);
            bth::ACK_REQUEST.set(&mut headers[start..], true);
        }
    }

    /// The transport's answers to these would be taken for answers about later requests.
    pub fn withdraw_requests(&mut self, Qpn(number): Qpn) {
        self.waiting = 0;
        self.next.events.retain(|event| match event {
            Event::Post(post) => post.qp != number,
            Event::Sent(sent) => sent.qp != number,
            Event::Stalled(stalled) => stalled.qp != number,
            Event::Update(_) | Event::Packets(_) => true,
        });
    }

    /// If a step is due, swaps its brief for the last one, so that both allocations are kept.
    #[inline]
    pub fn take(&mut self, now: Nanos, into: &mut Brief) -> bool {
        let is_due = self.len() > 0 || self.timer.is_some_and(|deadline| deadline <= now);
        if is_due {
            self.waiting = 0;
            into.events.clear();
            into.headers.clear();
            mem::swap(&mut self.next, into);
        }
        is_due
    }
}
