//! Whose turn it is to send, and what follows from a turn.

use wasmnic_spec::roce::Psn;

use super::hardware::Hardware;
use crate::base::ids::{Nanos, Qpn};
use crate::hardware::eswitch::Egress;
use crate::hardware::queues::{Lane, QueuePair, Stop, Task, Turn};
use crate::memory::{Denied, Dma};
use crate::net::{Dcb, Priority, PrioritySet};
use crate::subnet::Datagram;
use crate::wit::Status;
use crate::wit::transport::{Event, Sent, Stalled};

/// All that one queue pair's turn may touch.
pub struct Sending<'a> {
    pub qp: &'a mut QueuePair,
    pub dma: Dma<'a>,
    pub egress: Egress<'a>,
    pub dcb: &'a Dcb,
    pub now: Nanos,
}

impl Hardware {
    /// How many queue pairs wait for a turn, with those whose pause is over.
    #[inline]
    pub fn count_senders(&mut self) -> usize {
        self.congestion.wake_paced(self.now, &mut self.qps, &mut self.agenda);
        self.rates.open_gates(self.now, &mut self.qps, &mut self.agenda);
        self.agenda.len(Task::Send)
    }

    #[inline]
    pub fn next_priority(&self, paused: PrioritySet) -> Option<Priority> {
        self.scheduler.choose(self.agenda.sending().without(paused), self.now)
    }

    #[inline]
    pub fn charge(&mut self, priority: Priority, bytes: u64) {
        self.scheduler.charge(priority, bytes, self.now);
    }

    /// Takes one off the agenda. It may have been destroyed since it was added.
    #[inline]
    pub fn next_sender(&mut self, priority: Priority) -> Option<Sending<'_>> {
        let qp = self.agenda.next_sender(priority, &mut self.qps)?;
        let egress = Egress::new(&self.port, &self.steering, &mut self.counters);
        let (dma, dcb) = (Dma::new(&self.keys, &self.memory), self.scheduler.dcb());
        Some(Sending { qp, dma, egress, dcb, now: self.now })
    }

    #[inline]
    pub fn sender(&mut self, number: Qpn) -> Option<Sending<'_>> {
        let qp = self.qps.get_mut(&number)?;
        let egress = Egress::new(&self.port, &self.steering, &mut self.counters);
        let (dma, dcb) = (Dma::new(&self.keys, &self.memory), self.scheduler.dcb());
        Some(Sending { qp, dma, egress, dcb, now: self.now })
    }

    /// The answers and traps of an InfiniBand port's agent, each with its way out.
    #[inline]
    pub fn send_datagrams(&mut self, mut send: impl FnMut(Datagram, Egress)) {
        let Some(adapter) = &mut self.port.adapter else { return };
        for datagram in adapter.take_datagrams() {
            send(datagram, Egress::new(&self.port, &self.steering, &mut self.counters));
        }
    }

    /// The queue pair has more to send, in its next turn or once nothing stops it.
    pub fn defer(&mut self, number: Qpn, stop: Option<Stop>) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        if let Some(Stop::OtherPriority(priority)) = stop {
            qp.set_priority(priority);
        }
        let has_credit = !matches!(stop, Some(Stop::NoCredit));
        self.agenda.add(if has_credit { Task::Send } else { Task::AwaitCredit }, qp);
    }

    /// Some destination has credit again. Those that wait for another will find that out.
    pub fn renew_credit(&mut self) {
        for _ in 0..self.agenda.len(Task::AwaitCredit) {
            if let Some(qp) = self.agenda.next(Task::AwaitCredit, &mut self.qps) {
                self.agenda.add(Task::Send, qp);
            }
        }
    }

    #[inline]
    pub fn end_turn(&mut self, number: Qpn, turns: &[(Lane, Turn); 2]) {
        let Some(qp) = self.qps.get_mut(&number) else { return };
        for (lane, turn) in turns {
            self.congestion.sent(qp, turn.bytes);
            if qp.has_gate(*lane) {
                self.rates.end_turn(qp, *lane, turn.bytes.into(), self.now);
            }
            if let Some(Stop::OtherPriority(priority)) = turn.stop {
                qp.set_priority(priority);
            }
            if let Some(psn) = turn.told_psn.map(Psn::value) {
                let response = *lane == Lane::Responses;
                let sent = Sent { qp: number.0, psn, response, at: self.now };
                match qp.service().is_reliable() {
                    true => self.briefing.mention(sent),
                    false => self.briefing.tell(Event::Sent(sent)),
                }
            }
        }
        if turns.iter().any(|(_, turn)| matches!(turn.stop, Some(Stop::NoCredit))) {
            self.agenda.add(Task::AwaitCredit, qp);
        } else if turns.iter().any(|&(lane, _)| qp.may_send(lane, self.now)) {
            self.agenda.add(Task::Send, qp);
        } else {
            self.congestion.paused(qp, self.now);
        }
        for (lane, turn) in turns {
            if let Some(Stop::Denied(psn, cause)) = turn.stop {
                self.stall(number, *lane, psn, cause);
            }
        }
    }

    /// A lane whose memory is not accessible waits for its page, or else is given up.
    #[cold]
    fn stall(&mut self, number: Qpn, lane: Lane, psn: Psn, cause: Denied) {
        if !self.may_retry(number, lane.stream(), cause)
            && let Some(qp) = self.qps.get_mut(&number)
        {
            qp.clear_lane(lane);
            let (psn, response) = (psn.value(), lane == Lane::Responses);
            self.briefing.tell(Event::Stalled(Stalled { qp: number.0, psn, response }));
        }
    }

    #[inline]
    pub fn end_frame_turn(&mut self, number: Qpn, bytes: u64) {
        if let Some(qp) = self.qps.get_mut(&number).filter(|qp| qp.has_gate(Lane::Requests)) {
            self.rates.end_turn(qp, Lane::Requests, bytes, self.now);
        }
    }

    /// The oldest request of an Ethernet queue is over.
    pub fn end_frame_request(&mut self, number: Qpn, outcome: Result<Status, Denied>) {
        match outcome {
            Ok(Status::Success) => self.complete_requests(number, 1, Status::Success),
            Ok(status) => self.fail_request(number, status),
            Err(cause) => {
                self.note_denial(format_args!("{number}"), cause);
                self.fail_request(number, Status::LocalProtection);
            }
        }
    }
}
