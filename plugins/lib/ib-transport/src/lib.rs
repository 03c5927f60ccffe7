//! The InfiniBand transport as RoCE runs it: RC, UC, UD and XRC, and wasmnic's own DC.
//!
//! A step takes in all its events first, and then settles each queue pair that they touched. So a
//! batch of packets gets one acknowledgement, and a batch of acknowledgements one action.
//!
//! | File | Job |
//! |---|---|
//! | `opcode`, `packet` | What the headers say, and how they are written |
//! | `requester`, `work` | Sending requests, and resending them |
//! | `responder`, `datagram` | Carrying out the peer's requests |
//! | `queue_pair`, `identity` | Routing events to the two halves, and what both know |
//! | `gaps`, `reorder`, `requester::selective` | Selective repeat, in place of going back |
//!
//! Not implemented: end-to-end credits (it advertises none and ignores the peer's), automatic
//! path migration, and the FLUSH and ATOMIC WRITE operations, which get a NAK.

mod datagram;
mod gaps;
mod identity;
mod opcode;
mod outbox;
mod packet;
mod queue_pair;
mod reorder;
mod requester;
mod responder;
mod timing;
mod work;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wasmnic_plugin::transport::{self, Event, Outcome, Placement, Transport, Update};
use wasmnic_plugin::types::{Boot, Instant, Progress, Qpn};

use outbox::Outbox;
use queue_pair::QueuePair;

#[derive(Default)]
pub struct IbTransport<const SELECTIVE: bool> {
    qps: FxHashMap<Qpn, Box<QueuePair>>,
    touched: Vec<Qpn>,
    /// Each at or before its queue pair's deadline. Every acknowledgement pushes that back, and
    /// the alarm follows only once it has rung.
    alarms: BTreeSet<(Instant, Qpn)>,
}

impl<const SELECTIVE: bool> Transport for IbTransport<SELECTIVE> {
    fn start(boot: &Boot) -> Result<(Self, Vec<transport::Opcode>), String> {
        boot.refuse_parameters()?;
        Ok((Self::default(), opcode::declarations()))
    }

    fn step(
        &mut self,
        memory: &mut impl Placement,
        now: Instant,
        events: &[Event],
        mut headers: &[u8],
    ) -> Outcome {
        let mut out = Outbox::for_events(events.len());
        for event in events {
            match event {
                Event::Update(update) => self.update(update),
                Event::Post(post) => self.touch(post.qp, |qp| qp.post(post, now)),
                Event::Sent(sent) => self.touch(sent.qp, |qp| qp.sent(sent)),
                Event::Stalled(stalled) => {
                    self.touch(stalled.qp, |qp| qp.stalled(stalled, &mut out))
                }
                Event::Packets(packets) => {
                    let (header, rest) = headers.split_at(packets.header_length.into());
                    headers = rest;
                    self.touch(packets.qp, |qp| qp.receive(packets, header, memory, now, &mut out));
                }
            }
        }
        while let Some(&(_, number)) = self.alarms.first().filter(|(at, _)| *at <= now) {
            self.alarms.pop_first();
            self.touch(number, |qp| qp.alarm = None);
        }
        self.settle(memory, now, &mut out);
        out.finish(self.alarms.first().map(|(at, _)| *at))
    }

    fn inspect(&self, qp: Qpn) -> Option<Progress> {
        self.qps.get(&qp).map(|qp| qp.progress())
    }
}

impl<const SELECTIVE: bool> IbTransport<SELECTIVE> {
    fn update(&mut self, update: &Update) {
        if queue_pair::is_active(update.state) {
            let qp = self
                .qps
                .entry(update.qp)
                .or_insert_with(|| Box::new(QueuePair::new(update, SELECTIVE)));
            qp.update(update);
        } else if let Some(alarm) = self.qps.remove(&update.qp).and_then(|qp| qp.alarm) {
            self.alarms.remove(&(alarm, update.qp));
        }
    }

    #[inline]
    fn touch(&mut self, number: Qpn, change: impl FnOnce(&mut QueuePair)) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        if !std::mem::replace(&mut qp.touched, true) {
            self.touched.push(number);
        }
        change(qp);
    }

    fn settle(&mut self, memory: &mut impl Placement, now: Instant, out: &mut Outbox) {
        for number in self.touched.drain(..) {
            let Some(qp) = self.qps.get_mut(&number) else { continue };
            qp.touched = false;
            let Some(deadline) = qp.settle(memory, now, out) else { continue };
            if qp.alarm.is_none_or(|alarm| deadline < alarm) {
                if let Some(later) = qp.alarm.replace(deadline) {
                    self.alarms.remove(&(later, number));
                }
                self.alarms.insert((deadline, number));
            }
        }
    }
}
