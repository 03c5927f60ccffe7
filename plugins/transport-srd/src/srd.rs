//! Routes events to the queue pairs' requesters and to the responder, and keeps their timers.

use rustc_hash::FxHashMap;
use wasmnic_plugin::transport::{Placement, Post, Sent, Stalled, Update};
use wasmnic_plugin::types::{DropCause, Instant, QpState, Qpn};
use wasmnic_spec::roce::Psn;

use crate::base::config::Config;
use crate::base::outbox::Outbox;
use crate::base::packet::Packet;
use crate::base::time::{self, Alarm};
use crate::requester::{Detours, Requester};
use crate::responder::Responder;

pub struct Srd {
    window: u32,
    detours: Detours,
    requesters: FxHashMap<Qpn, Box<Requester>>,
    responder: Responder,
    /// The requesters that this step has changed.
    touched: Vec<Qpn>,
    alarm: Alarm,
    last_session: u64,
}

impl Srd {
    pub fn new(config: Config) -> Self {
        Self {
            window: config.window,
            detours: Detours::new(&config),
            requesters: FxHashMap::default(),
            responder: Responder::default(),
            touched: Vec::new(),
            alarm: Alarm::default(),
            last_session: 0,
        }
    }

    pub fn has(&self, qp: Qpn) -> bool {
        self.requesters.contains_key(&qp)
    }

    pub fn update(&mut self, &Update { qp, state, connection, .. }: &Update, now: Instant) {
        if !matches!(state, QpState::ReadyToReceive | QpState::ReadyToSend) {
            self.requesters.remove(&qp);
        } else if let Some(requester) = self.requesters.get_mut(&qp) {
            requester.reconfigure(connection);
        } else {
            // By the clock, so that it also differs from those of before a reset.
            self.last_session = (now / time::MICROSECOND).max(self.last_session + 1);
            let requester = Requester::new(qp, self.last_session as u32, connection, self.window);
            self.requesters.insert(qp, Box::new(requester));
        }
    }

    pub fn post(&mut self, post: &Post, memory: &mut impl Placement) {
        if let Some(address) = memory.destination(post.qp, post.id) {
            self.touch(post.qp, |requester| requester.post(post, address));
        }
    }

    /// A response that is lost is asked for again, so only requests are followed.
    pub fn sent(&mut self, sent: &Sent, now: Instant) {
        if !sent.response {
            self.touch(sent.qp, |requester| requester.sent(Psn::new(sent.psn), now));
        }
    }

    pub fn stalled(&mut self, stalled: &Stalled, now: Instant, out: &mut Outbox) {
        if !stalled.response {
            self.touch(stalled.qp, |requester| requester.stalled(Psn::new(stalled.psn), now, out));
        }
    }

    pub fn receive(
        &mut self,
        packet: &Packet,
        memory: &mut impl Placement,
        now: Instant,
        out: &mut Outbox,
    ) {
        if packet.is_request() {
            let recipient = self.requesters.get(&packet.qp).map(|it| it.connection());
            self.responder.receive(packet, recipient, memory, now, out);
        } else if self.has(packet.qp) {
            self.touch(packet.qp, |requester| requester.receive(packet, memory, now, out));
        } else {
            out.dropped(DropCause::NoQueuePair, packet.count);
        }
    }

    /// Ends a step, and says when the next is due.
    pub fn settle(&mut self, now: Instant, out: &mut Outbox) -> Option<Instant> {
        if self.alarm.rings(now) {
            self.touched.extend(self.requesters.keys());
        }
        for qp in self.touched.drain(..) {
            let Some(requester) = self.requesters.get_mut(&qp) else { continue };
            if let Some(deadline) = requester.settle(&mut self.detours, now, out) {
                self.alarm.set_by(deadline);
            }
        }
        self.alarm.deadline()
    }

    fn touch(&mut self, qp: Qpn, change: impl FnOnce(&mut Requester)) {
        let Some(requester) = self.requesters.get_mut(&qp) else { return };
        change(requester);
        if self.touched.last() != Some(&qp) {
            self.touched.push(qp);
        }
    }
}
