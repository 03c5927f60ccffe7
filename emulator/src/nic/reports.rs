//! Completions and events, collected during a round and handed to the device at its end.

use std::collections::VecDeque;
use std::mem;

use super::Hardware;
use super::debugging::{describe_completion, describe_event};
use crate::ids::{Qpn, QueueId};
use crate::plugin::wit::Progress;
use crate::plugin::wit::device::{Completion, Event};
use crate::plugin::{PluginError, Plugins};

const EVENTS_PER_ROUND: usize = 64;

#[derive(Default)]
pub struct Reports {
    pub completions: Vec<Completion>,
    pub events: VecDeque<Event>,
    /// Queue pairs whose PSNs the device has asked for.
    pub queries: Vec<Qpn>,
}

impl Reports {
    pub fn len(&self) -> usize {
        self.completions.len() + self.events.len() + self.queries.len()
    }

    /// A driver crashes on a completion for a queue pair that it has reset.
    pub fn forget_qp(&mut self, Qpn(qp): Qpn) {
        self.completions.retain(|completion| match completion {
            Completion::Request(done) => done.qp != qp,
            Completion::Message(done) => done.qp != qp,
            Completion::ReceiveFailed(failed) => failed.qp != Some(qp),
            Completion::Frame(_) => true,
        });
        self.events.retain(|event| !matches!(event, Event::Alarm((alarmed, _)) if *alarmed == qp));
    }

    pub fn forget_receive_queue(&mut self, QueueId(queue): QueueId) {
        self.completions.retain(|completion| match completion {
            Completion::Request(_) => true,
            Completion::Message(done) => done.queue != queue,
            Completion::ReceiveFailed(failed) => failed.queue != queue,
            Completion::Frame(done) => done.queue != queue,
        });
    }
}

pub fn hand_over(hardware: &mut Box<Hardware>, plugins: &mut Plugins) -> Result<(), PluginError> {
    if !hardware.reports.completions.is_empty() {
        let mut completions = mem::take(&mut hardware.reports.completions);
        if hardware.debugging.tracer.is_some() {
            completions
                .iter()
                .for_each(|it| hardware.trace("completion", || describe_completion(it)));
        }
        plugins.device.complete(hardware, &completions)?;
        // The call may have caused further completions. Keep them, and the allocation.
        completions.clear();
        completions.append(&mut hardware.reports.completions);
        hardware.reports.completions = completions;
    }

    for qp in mem::take(&mut hardware.reports.queries) {
        // The transport knows a queue pair only while it receives, and some it never sees.
        let configured = hardware.qps.get(&qp).map(|qp| qp.connection);
        let (send_psn, receive_psn) = configured.map_or((0, 0), |it| (it.send_psn, it.receive_psn));
        let progress = plugins.transport.inspect(qp)?.unwrap_or(Progress { send_psn, receive_psn });
        hardware.reports.events.push_back(Event::Progress((qp.0, progress)));
    }
    let now = hardware.now;
    if hardware.device_timer.take_if(|deadline| *deadline <= now).is_some() {
        hardware.reports.events.push_back(Event::Timer);
    }
    for _ in 0..EVENTS_PER_ROUND {
        if !hardware.reports.completions.is_empty() {
            break;
        }
        let Some(event) = hardware.reports.events.pop_front() else { break };
        if let Some(record) =
            hardware.debugging.tracer.as_ref().and_then(|_| describe_event(&event))
        {
            hardware.trace("event", || record);
        }
        plugins.device.notify(hardware, event)?;
    }
    Ok(())
}
