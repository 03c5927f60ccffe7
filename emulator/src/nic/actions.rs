//! One step of the transport, and the carrying out of what it decides.

use std::mem;

use anyhow::{Context, Result, ensure};
use smallvec::SmallVec;
use wasmnic_spec::roce::{Psn, bth};

use super::hardware::Task;
use super::transmit::{Burst, Payload};
use super::{Hardware, Link};
use crate::ids::{Key, Qpn};
use crate::limits;
use crate::plugin::wit::device::Event;
use crate::plugin::wit::keys::Access;
use crate::plugin::wit::transport::{self, Acknowledged, Action, Source};
use crate::plugin::wit::{Alarm, DropCause, QpState, Status};
use crate::plugin::{Blame, PluginError, PluginKind, Transport};

pub fn step_transport(
    hardware: &mut Box<Hardware>,
    transport: &mut Transport,
    link: &mut Link,
) -> Result<(), PluginError> {
    let timer_due = hardware.transport_timer.is_some_and(|deadline| deadline <= hardware.now);
    if hardware.transport_events.is_empty() && !timer_due {
        return Ok(());
    }
    // Taken out for the call and put back empty, to keep their allocations.
    let mut events = mem::take(&mut hardware.transport_events);
    let mut headers = mem::take(&mut hardware.inbound.headers);
    let outcome = transport.step(hardware, &events, &headers)?;
    events.clear();
    headers.clear();
    (hardware.transport_events, hardware.inbound.headers) = (events, headers);

    hardware.transport_timer = outcome.deadline;
    let mut headers = &outcome.headers[..];
    for action in outcome.actions {
        hardware.apply(action, &mut headers).blame(PluginKind::Transport)?;
    }
    hardware.inbound.release(&mut link.switch.pool);
    Ok(())
}

impl Hardware {
    /// An action may be for a queue pair that has changed since the events that led to it.
    fn is_in(&self, qp: u32, allows: impl FnOnce(QpState) -> bool) -> bool {
        self.qps.get(&Qpn(qp)).is_some_and(|qp| allows(qp.state))
    }

    #[inline]
    fn apply(&mut self, action: Action, headers: &mut &[u8]) -> Result<()> {
        let sends = |state| state == QpState::ReadyToSend;
        match action {
            Action::Send(burst) => self.queue_burst(burst, headers)?,
            Action::Acknowledge(progress) => self.acknowledge(progress)?,
            Action::Rewind(qp) => {
                if let Some(qp) = self.qps.get_mut(&Qpn(qp)) {
                    qp.request_lane.clear();
                    self.congestion.lost(qp);
                }
            }
            Action::Withdraw((qp, from)) => {
                if let Some(qp) = self.qps.get_mut(&Qpn(qp)) {
                    qp.response_lane.retain(|burst| burst.last_psn().since(Psn::new(from)) < 0);
                }
            }
            Action::Release((qp, psn)) => {
                let released = &mut self.inbound.held.released;
                ensure!(released.len() < limits::PENDING_EVENTS, "it released too many packets");
                released.push((Qpn(qp), psn));
            }
            Action::FailRequest((qp, status)) if self.is_in(qp, sends) => {
                ensure!(status != Status::Success, "it failed a request with `success`");
                self.fail_request(Qpn(qp), status);
            }
            Action::FailResponder((qp, alarm)) if self.is_in(qp, QpState::receives) => {
                log::debug!("{}: {} failed as a responder: {alarm:?}", self.name, Qpn(qp));
                self.report_failed_responder(Qpn(qp), alarm);
                self.set_qp_state(Qpn(qp), QpState::Error);
            }
            Action::FailRequest(_) | Action::FailResponder(_) => {}
            Action::Count((qp, counter)) => {
                if let Some(qp) = self.qps.get(&Qpn(qp)) {
                    self.counters.count(qp.counter_set, counter);
                }
            }
            Action::Dropped((cause, packets)) => self.counters.drops.count(cause, packets),
        }
        Ok(())
    }

    fn report_failed_responder(&mut self, number: Qpn, alarm: Option<Alarm>) {
        let (qp, Some(alarm)) = (&self.qps[&number], alarm) else { return };
        if qp.receiving.is_some() {
            let is_access = alarm == Alarm::AccessViolation;
            let status = if is_access { Status::LocalAccess } else { Status::RemoteInvalidRequest };
            self.fail_receive(number, status);
        } else if qp.target.is_none() {
            // One initiator's mistake must not take a dynamic target from the others.
            self.reports.events.push_back(Event::Alarm((number.0, alarm)));
        }
    }

    fn acknowledge(&mut self, Acknowledged { qp, next, completed }: Acknowledged) -> Result<()> {
        let number = Qpn(qp);
        let qp = self.qps.get_mut(&number).filter(|qp| qp.state == QpState::ReadyToSend);
        let Some(qp) = qp else { return Ok(()) };
        let completed = completed as usize;
        ensure!(completed <= qp.send_queue.started, "it completed requests that {number} lacks");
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
        let Some(qp) = self.qps.get_mut(&Qpn(burst.qp)) else { return Ok(()) };
        let is_repair = matches!(burst.source, Source::Repair(_));
        let is_request = is_repair || matches!(burst.source, Source::Request(_));
        if !qp.state.receives() || (is_request && qp.state != QpState::ReadyToSend) {
            return Ok(());
        }

        let packets = burst.length.div_ceil(qp.connection.mtu.into());
        let needed = [true, packets > 2, packets > 1];
        let fits = |length: u8| (bth::SIZE..=limits::TRANSPORT_HEADER).contains(&length.into());
        let sound = lengths.into_iter().zip(needed).all(|(length, needed)| !needed || fits(length));
        ensure!(sound, "a burst's headers have the lengths {lengths:?}");

        if is_repair {
            self.congestion.repairing(qp);
        }
        let payload = match burst.source {
            Source::Request(bytes) | Source::Repair(bytes) => {
                Payload::Request { id: bytes.id, offset: bytes.offset, fetches: bytes.fetches }
            }
            Source::Response | Source::AtomicResponse => {
                ensure!(burst.length == 0, "a plain response has payload");
                Payload::None
            }
            Source::ReadResponse(bytes) => {
                let run = self.inbound.run(bytes.packets).filter(|run| run.qp == qp.number);
                let user =
                    run.context("a read response answers no packet")?.user(Access::REMOTE_READ);
                Payload::Memory { user, key: Key(bytes.memory.key), address: bytes.memory.address }
            }
        };
        let lane = if is_request { &mut qp.request_lane } else { &mut qp.response_lane };
        if lane.len() == limits::BURSTS {
            // A peer can ask faster than we answer. It will ask again.
            ensure!(!is_request, "it queued more than {} bursts", limits::BURSTS);
            self.counters.drops.count(DropCause::NoRoom, packets.max(1));
            return Ok(());
        }
        let position = if is_repair { lane.partition_point(|it| it.is_repair) } else { lane.len() };
        lane.insert(
            position,
            Burst {
                is_repair,
                answers_fetch: matches!(
                    burst.source,
                    Source::ReadResponse(_) | Source::AtomicResponse
                ),
                mtu: qp.connection.mtu.into(),
                payload,
                remaining: burst.length,
                psn: Psn::new(bth::PSN.get(headers)),
                begun: false,
                header_lengths: lengths,
                headers: SmallVec::from_slice(headers),
            },
        );
        self.agenda.add(Task::Send, qp);
        Ok(())
    }
}
