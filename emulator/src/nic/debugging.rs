//! What a driver's author gets: the checker's reports, the trace, and faults in the device.
//! All of it outlasts a reset.

use std::fmt;
use std::time::Duration;

use super::access::Denied;
use super::send_queue::Request;
use super::{Hardware, Nic};
use crate::fault;
use crate::ids::{Nanos, Qpn};
use crate::limits;
use crate::plugin::wit::debugging::Timing;
use crate::plugin::wit::device::{Completion, Event, Operation, RequestFlags};
use crate::plugin::wit::diagnostics::Rule;
use crate::plugin::wit::{Message, Parameter, RemoteMemory, Trailer};
use crate::plugin::{PluginError, Plugins};
use crate::record::{Record, Value};
use crate::trace::Tracer;

const MESSAGE_CHARACTERS: usize = 500;

#[derive(Default)]
pub struct Debugging {
    pub tracer: Option<Tracer>,
    pub findings: Vec<Record>,
    pub finding_count: u64,
    pub faults: Vec<DeviceFault>,
    pub crash_was_asked_for: bool,
    /// The causes of the first crashes that no fault asked for.
    pub crashes: Vec<String>,
    /// Counted only while a benchmark asks for it.
    pub plugin_time: Option<Duration>,
}

pub struct DeviceFault {
    pub rule: fault::Rule,
    /// What each new instance of the plugin is given, while the fault waits for matches.
    keys: Option<Vec<Parameter>>,
}

impl Hardware {
    #[cold]
    pub fn report(&mut self, rule: Rule, message: fmt::Arguments) {
        // A guest that reboots turns bus mastering off under running queues.
        if rule == Rule::UnmappedDma && !self.memory.is_enabled() {
            return;
        }
        let message = format!("{:.MESSAGE_CHARACTERS$}", message.to_string());
        let (rule, message) = (Value::case(rule), message.replace(char::is_control, " "));
        self.warn(format_args!("driver error ({rule}): {message}"));
        let finding = Record::of("rule", rule).with("message", message);
        self.trace("report", || finding.clone());
        self.debugging.finding_count += 1;
        if self.debugging.findings.len() < limits::FINDINGS {
            self.debugging.findings.push(Record::of("nic", self.name.as_str()).join(finding));
        }
    }

    /// A wrong key gets an error completion. Hardware has no such answer to a wrong bus address.
    pub fn note_denial(&mut self, queue: fmt::Arguments, cause: Denied) {
        match cause {
            Denied::Unmapped(_) => self.report(Rule::UnmappedDma, format_args!("{queue}: {cause}")),
            _ => log::debug!("{}: {queue} cannot access memory: {cause}", self.name),
        }
    }

    #[inline]
    pub fn trace(&self, event: &str, fields: impl FnOnce() -> Record) {
        if let Some(tracer) = &self.debugging.tracer {
            tracer.emit(self.now, &self.name, event, fields());
        }
    }
}

impl Nic {
    pub fn debugging(&mut self) -> &mut Debugging {
        &mut self.hardware.debugging
    }

    pub fn rules(&self) -> impl Iterator<Item = &fault::Rule> {
        self.hardware.debugging.faults.iter().map(|fault| &fault.rule)
    }

    pub fn add_fault(
        &mut self,
        now: Nanos,
        mut rule: fault::Rule,
        keys: Vec<(String, String)>,
    ) -> anyhow::Result<()> {
        let keys = Vec::from_iter(keys.into_iter().map(|(name, value)| Parameter { name, value }));
        let mut answer = Err("the device plugin has crashed".to_owned());
        self.with_plugins(now, |plugins, hardware| {
            answer = plugins.device.add_fault(
                hardware,
                rule.id,
                &keys,
                rule.trigger.is_unconditional(),
            )?;
            Ok(())
        });
        let is_armed = answer.map_err(anyhow::Error::msg)? == Timing::Armed;
        if !is_armed {
            rule.trigger.fires();
        }
        self.debugging().faults.push(DeviceFault { rule, keys: is_armed.then_some(keys) });
        Ok(())
    }

    pub fn remove_fault(&mut self, now: Nanos, id: u32) {
        if self.debugging().faults.extract_if(.., |fault| fault.rule.id == id).count() > 0 {
            self.with_plugins(now, |plugins, hardware| plugins.device.remove_fault(hardware, id));
        }
    }
}

pub fn arm_faults(hardware: &mut Box<Hardware>, plugins: &mut Plugins) -> Result<(), PluginError> {
    let faults = hardware.debugging.faults.iter();
    let armed = Vec::from_iter(faults.filter_map(|it| Some((it.rule.id, it.keys.clone()?))));
    for (id, keys) in armed {
        if let Err(reason) = plugins.device.add_fault(hardware, id, &keys, false)? {
            hardware.warn(format_args!("the new device plugin refuses fault {id}: {reason}"));
        }
    }
    Ok(())
}

pub fn describe_request(qp: Qpn, request: &Request) -> Record {
    let record = Record::of("qp", qp.0).with("tag", request.tag);
    let named = |name: &str| record.clone().with("operation", name);
    let at = |name, RemoteMemory { key, address }| {
        named(name).with("remote_key", Value::hex(key)).with("remote_address", Value::hex(address))
    };
    let record = match request.operation {
        Operation::Message(Message::Send(trailer)) => with_trailer(named("send"), trailer),
        Operation::Message(Message::Write(write)) => with_trailer(
            at("write", write.to),
            write.immediate.map_or(Trailer::None, Trailer::Immediate),
        ),
        Operation::Message(Message::Read(from)) => at("read", from),
        Operation::Message(Message::Atomic(atomic)) => at("atomic", atomic.at),
        Operation::Frame(offloads) => named("frame").with("segment_size", offloads.segment_size),
        Operation::Local(_) => named("local"),
        Operation::Nothing => named("nothing"),
        Operation::Malformed(status) => named("malformed").with("status", Value::case(status)),
    };
    record
        .with("length", request.length)
        .with("segments", request.segments.len() as u64)
        .with("signalled", request.flags.contains(RequestFlags::SIGNALLED))
        .with("fenced", request.flags.contains(RequestFlags::FENCED))
}

fn with_trailer(record: Record, trailer: Trailer) -> Record {
    match trailer {
        Trailer::None => record,
        Trailer::Immediate(value) => record.with("immediate", Value::hex(value)),
        Trailer::Invalidate(key) => record.with("invalidate", Value::hex(key)),
    }
}

pub fn describe_completion(completion: &Completion) -> Record {
    let of = |what: &str, tag: u32| Record::of("of", what).with("tag", tag);
    match *completion {
        Completion::Request(done) => of("request", done.tag)
            .with("qp", done.qp)
            .with("length", done.length)
            .with("status", Value::case(done.status)),
        Completion::Message(done) => {
            let record = of("receive", done.tag).with("qp", done.qp).with("queue", done.queue);
            with_trailer(record.with("length", done.arrival.length), done.arrival.trailer)
        }
        Completion::Frame(done) => {
            of("frame", done.tag).with("queue", done.queue).with("length", done.length)
        }
        Completion::ReceiveFailed(failed) => of("receive", failed.tag)
            .with("queue", failed.queue)
            .with("status", Value::case(failed.status)),
    }
}

/// Nothing for the events that only serve the plugin's own bookkeeping.
pub fn describe_event(event: &Event) -> Option<Record> {
    match *event {
        Event::Link(up) => Some(Record::of("link", if up { "up" } else { "down" })),
        Event::Alarm((qp, alarm)) => Some(Record::of("qp", qp).with("alarm", Value::case(alarm))),
        Event::PageFault(fault) => Some(
            Record::of("page_fault", Value::hex(fault.address))
                .with("key", Value::hex(fault.key))
                .with("length", fault.length),
        ),
        Event::Timer | Event::Progress(_) => None,
    }
}
