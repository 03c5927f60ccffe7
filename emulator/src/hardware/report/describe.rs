//! The lines of a trace for requests, completions and events.

use crate::base::record::{Record, Value};
use crate::wit::device::{Completion, Event, Operation, Request, RequestFlags};
use crate::wit::{Message, Named, RemoteMemory, Trailer};

pub fn request(request: &Request, length: u32) -> Record {
    let record = Record::of("qp", request.qp).with("tag", request.tag);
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
        Operation::Frames(_) => named("frames"),
        Operation::Local(_) => named("local"),
        Operation::Nothing => named("nothing"),
        Operation::Malformed(status) => named("malformed").with("status", status.name()),
    };
    record
        .with("length", length)
        .with("segments", request.segments)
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

pub fn completion(completion: &Completion) -> Record {
    let of = |what: &str, tag: u32| Record::of("of", what).with("tag", tag);
    match *completion {
        Completion::Request(done) => of("request", done.tag)
            .with("qp", done.qp)
            .with("length", done.length)
            .with("status", done.status.name()),
        Completion::Message(done) => {
            let record = of("receive", done.tag).with("qp", done.qp).with("queue", done.queue);
            with_trailer(record.with("length", done.arrival.length), done.arrival.trailer)
        }
        Completion::Frame(done) => {
            of("frame", done.tag).with("queue", done.queue).with("length", done.length)
        }
        Completion::Unused(rest) => {
            of("unused", rest.tag).with("queue", rest.queue).with("strides", rest.place.strides)
        }
        Completion::ReceiveFailed(failed) => of("receive", failed.tag)
            .with("queue", failed.queue)
            .with("status", failed.status.name()),
        Completion::Tagged(done) => of("tag", done.handle.into())
            .with("qp", done.qp)
            .with("queue", done.queue)
            .with("step", done.step.name())
            .with("length", done.length),
        Completion::Mismatch(it) => Record::of("of", "signature")
            .with("qp", it.qp)
            .with("key", Value::hex(it.key))
            .with("wrong", it.part.name())
            .with("offset", it.offset),
    }
}

/// Nothing for the events that only serve the plugin's own bookkeeping.
pub fn event(event: &Event) -> Option<Record> {
    match *event {
        Event::Link(up) => Some(Record::of("link", if up { "up" } else { "down" })),
        Event::Alarm((qp, alarm)) => Some(Record::of("qp", qp).with("alarm", alarm.name())),
        Event::PageFault(fault) => Some(
            Record::of("page_fault", Value::hex(fault.address))
                .with("key", Value::hex(fault.key))
                .with("length", fault.length),
        ),
        Event::Drained(qp) => Some(Record::of("qp", qp).with("alarm", "drained")),
        Event::Function(vport) => Some(Record::of("vport", u32::from(vport))),
        Event::Subnet(change) => Some(Record::of("subnet", change.name())),
        Event::Timer | Event::Progress(_) => None,
    }
}
