//! Carries out what the transport and the congestion plugins decide.

use anyhow::{Context, Result, ensure};
use wasmnic_spec::roce::Psn;

use super::hardware::Hardware;
use crate::base::ids::{Key, Qpn};
use crate::hardware::queues::{Brief, Burst, Lane, Payload, Task};
use crate::net::FramePool;
use crate::wit::device::Event;
use crate::wit::keys::Access;
use crate::wit::transport::{self, Acknowledged, Action, Finished, Outcome, Source};
use crate::wit::{Alarm, Counter, DropCause, Named, QpState, Status, congestion};

impl Hardware {
    /// Fills in what the transport is to be told, if it is due a step.
    #[inline]
    pub fn brief_transport(&mut self, brief: &mut Brief) -> bool {
        self.briefing.take(self.now, brief)
    }

    /// An error is the transport's fault. The step's packets are finished with.
    pub fn obey_transport(&mut self, outcome: Outcome, pool: &mut FramePool) -> Result<()> {
        self.briefing.set_timer(outcome.deadline);
        let mut headers = &outcome.headers[..];
        outcome.actions.into_iter().try_for_each(|action| self.apply(action, &mut headers))?;
        self.runs.finish(pool);
        Ok(())
    }

    pub fn obey_congestion(&mut self, algorithm: usize, outcome: congestion::Outcome) {
        self.congestion.carry_out(algorithm, outcome, &mut self.qps, &mut self.agenda);
    }

    /// An action may be for a queue pair that has changed since the events that led to it.
    #[inline]
    fn apply(&mut self, action: Action, headers: &mut &[u8]) -> Result<()> {
        let state_of = |qp| self.qp(Qpn(qp)).map_or(QpState::Reset, |qp| qp.state());
        match action {
            Action::Send(burst) => self.queue_burst(burst, headers)?,
            Action::Acknowledge(progress) => self.acknowledge(progress)?,
            Action::Finish(Finished { qp, request, status }) => {
                self.finish_request(Qpn(qp), request, status);
            }
            Action::Rewind(qp) => {
                if let Some(qp) = self.qps.get_mut(&Qpn(qp)) {
                    qp.clear_lane(Lane::Requests);
                    self.congestion.lost(qp);
                }
            }
            Action::Withdraw((qp, from)) => {
                if let Some(qp) = self.qps.get_mut(&Qpn(qp)) {
                    qp.withdraw_responses(Psn::new(from));
                }
            }
            Action::Release((qp, psn)) => self.runs.release(Qpn(qp), psn)?,
            Action::FailRequest((qp, status)) if state_of(qp) == QpState::ReadyToSend => {
                ensure!(status != Status::Success, "it failed a request with `success`");
                self.fail_request(Qpn(qp), status);
            }
            Action::FailResponder((qp, alarm)) if state_of(qp).receives() => {
                alarm.into_iter().for_each(|alarm| self.report_failed_responder(Qpn(qp), alarm));
                self.set_qp_state(Qpn(qp), QpState::Error);
            }
            Action::FailRequest(_) | Action::FailResponder(_) => {}
            Action::Count((qp, counter)) => self.count_for(Qpn(qp), counter, 1),
            Action::CountMany((qp, counter, amount)) => self.count_for(Qpn(qp), counter, amount),
            Action::Dropped((cause, packets)) => self.counters.count_drops(cause, packets),
        }
        Ok(())
    }

    fn count_for(&mut self, number: Qpn, counter: Counter, amount: u32) {
        // On InfiniBand, no packet with a wrong partition key gets as far as the transport.
        if let (Counter::KeyViolations, Some(adapter)) = (counter, &mut self.port.adapter) {
            adapter.count_wrong_queue_key();
        }
        if let Some(qp) = self.qps.get(&number) {
            self.counters.count_many(qp.settings().counter_set, counter, amount.into());
        }
    }

    fn report_failed_responder(&mut self, number: Qpn, alarm: Alarm) {
        self.diagnostics.debug(format_args!("{number} failed as a responder: {}", alarm.name()));
        let qp = &self.qps[&number];
        if qp.receiving().is_some() {
            let is_access = alarm == Alarm::AccessViolation;
            let status = if is_access { Status::LocalAccess } else { Status::RemoteInvalidRequest };
            self.fail_receive(number, status);
        } else if !qp.is_responder() {
            // One initiator's mistake must not take a dynamic target from the others.
            self.reports.raise(Event::Alarm((number.0, alarm)));
        }
    }

    #[inline]
    fn acknowledge(&mut self, Acknowledged { qp, next, completed }: Acknowledged) -> Result<()> {
        let (number, completed) = (Qpn(qp), completed as usize);
        let qp = self.qps.get_mut(&number).filter(|qp| qp.state() == QpState::ReadyToSend);
        let Some(qp) = qp else { return Ok(()) };
        let started = qp.send_queue().started();
        ensure!(completed <= started, "it completed requests that {number} lacks");
        if self.congestion.acknowledged(qp, Psn::new(next), self.now) {
            self.agenda.add(Task::Send, qp);
        }
        self.complete_requests(number, completed, Status::Success);
        Ok(())
    }

    #[inline]
    fn queue_burst(&mut self, burst: transport::Burst, headers: &mut &[u8]) -> Result<()> {
        let lengths = [burst.first_header, burst.middle_header, burst.last_header];
        let total = lengths.into_iter().map(usize::from).sum();
        let headers = headers.split_off(..total).context("a burst's headers are missing")?;
        let qp = self.qps.get_mut(&Qpn(burst.qp)).filter(|qp| qp.state().receives());
        let Some(qp) = qp else { return Ok(()) };
        let payload = match burst.source {
            Source::Request(_) | Source::Repair(_) if qp.state() != QpState::ReadyToSend => {
                return Ok(());
            }
            Source::Request(bytes) | Source::Repair(bytes) => Payload::Request(bytes),
            Source::Response | Source::AtomicResponse | Source::Answer(_) => Payload::None,
            Source::ReadResponse(bytes) => {
                let run = self.runs.get(bytes.packets).filter(|run| run.qp == qp.number());
                let run = run.context("a read response answers no packet")?;
                let (key, address) = (Key(bytes.memory.key), bytes.memory.address);
                Payload::Memory { user: run.user(Access::REMOTE_READ), key, address }
            }
        };
        let answered = match burst.source {
            _ if !qp.service().is_unconnected() => None,
            Source::Answer(packets) => Some(packets),
            Source::ReadResponse(bytes) => Some(bytes.packets),
            _ => None,
        };
        let mut burst = Burst::new(&burst, headers, qp.connection().mtu, payload)?;
        if let Some(packets) = answered {
            let run = self.runs.get(packets).context("it answered no packet")?;
            burst.send_back(&self.runs.first(run).way_back());
        }
        if burst.is_repair() {
            self.congestion.repairing(qp);
        }
        self.counters.count_drops(DropCause::NoRoom, qp.queue_burst(burst)?);
        self.agenda.add(Task::Send, qp);
        Ok(())
    }
}
