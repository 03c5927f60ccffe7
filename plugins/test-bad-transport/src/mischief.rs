//! Each thing that this transport can do wrong, by its name.

use test_mischief::{hoard_memory, never_return};
use wasmnic_plugin::transport::{
    Acknowledged, Action, Burst, HeaderField, Opcode, Outcome, Placement, ReadBytes, RequestBytes,
    Source, Traits,
};
use wasmnic_plugin::types::{
    Alarm, Arrival, AtomicOperation, Counter, Qpn, RemoteMemory, Status, Trailer,
};

#[derive(Clone, Copy)]
pub enum Mischief {
    /// At the start.
    Opcode(fn(&mut Opcode)),
    /// In answer to the first request, as are the next two.
    Outcome(fn(&mut Outcome)),
    Burst(fn(&mut Burst)),
    Action(fn(Qpn) -> Action),
    /// With the id of the first packets that arrive.
    Placement(fn(&mut dyn Placement, u32)),
}

/// No queue pair, request, key or run of packets has this number.
const UNKNOWN: u32 = u32::MAX;
const NOWHERE: RemoteMemory = RemoteMemory { key: UNKNOWN, address: u64::MAX };

pub const MISCHIEF: &[(&str, Mischief)] = &[
    ("long-extension", Mischief::Opcode(|it| it.extension_length = u8::MAX)),
    (
        "queue-outside",
        Mischief::Opcode(|it| (it.traits, it.extension_length) = (Traits::NAMES_QUEUE, 0)),
    ),
    (
        "initiator-outside",
        Mischief::Opcode(|it| it.initiator = Some(HeaderField { offset: u8::MAX, length: 4 })),
    ),
    ("endless", Mischief::Outcome(|_| never_return())),
    ("greedy", Mischief::Outcome(|_| hoard_memory())),
    ("no-headers", Mischief::Outcome(|it| it.headers.clear())),
    ("junk-headers", Mischief::Outcome(|it| it.headers.fill(0xff))),
    ("many-bursts", Mischief::Outcome(|it| repeat(it, 5000))),
    ("deadline-past", Mischief::Outcome(|it| it.deadline = Some(0))),
    ("short-header", Mischief::Burst(|it| it.first_header = 1)),
    ("no-last-header", Mischief::Burst(|it| it.last_header = 0)),
    ("long-burst", Mischief::Burst(|it| it.length = u32::MAX)),
    ("send-on-unknown-qp", Mischief::Burst(|it| it.qp = UNKNOWN)),
    ("send-unknown-request", Mischief::Burst(|it| it.source = request(UNKNOWN, 0))),
    ("send-past-request", Mischief::Burst(|it| it.source = request(0, u32::MAX))),
    ("response-with-payload", Mischief::Burst(|it| it.source = Source::Response)),
    (
        "response-to-nothing",
        Mischief::Burst(|it| {
            it.source = Source::ReadResponse(ReadBytes { packets: UNKNOWN, memory: NOWHERE })
        }),
    ),
    ("complete-too-many", Mischief::Action(|qp| acknowledge(qp, 2))),
    ("complete-unsent", Mischief::Action(|qp| acknowledge(qp, 1))),
    ("complete-on-unknown-qp", Mischief::Action(|_| acknowledge(UNKNOWN, 1))),
    ("fail-with-success", Mischief::Action(|qp| Action::FailRequest((qp, Status::Success)))),
    ("fail-unknown-qp", Mischief::Action(|_| Action::FailResponder((UNKNOWN, Some(Alarm::Fatal))))),
    ("rewind-unknown-qp", Mischief::Action(|_| Action::Rewind(UNKNOWN))),
    ("count-unknown-qp", Mischief::Action(|_| Action::Count((UNKNOWN, Counter::AckTimeouts)))),
    ("release-unheld", Mischief::Action(|qp| Action::Release((qp, UNKNOWN)))),
    ("place-unknown-packets", Mischief::Placement(|it, _| _ = it.receive(UNKNOWN, 0))),
    ("hold-unknown-packets", Mischief::Placement(|it, _| _ = it.hold(UNKNOWN))),
    ("hold-twice", Mischief::Placement(|it, id| _ = [it.hold(id), it.hold(id)])),
    ("place-nowhere", Mischief::Placement(place_nowhere)),
];

fn repeat(outcome: &mut Outcome, times: usize) {
    outcome.actions = outcome.actions.repeat(times);
    outcome.headers = outcome.headers.repeat(times);
}

fn request(id: u32, offset: u32) -> Source {
    Source::Request(RequestBytes { id, offset, fetches: u32::MAX })
}

fn acknowledge(qp: Qpn, completed: u32) -> Action {
    Action::Acknowledge(Acknowledged { qp, next: UNKNOWN, completed })
}

/// Traps if the emulator accepts any of it.
fn place_nowhere(memory: &mut dyn Placement, packets: u32) {
    let arrival = Arrival {
        length: u32::MAX,
        written: false,
        trailer: Trailer::Invalidate(UNKNOWN),
        solicited: false,
        source_qp: UNKNOWN,
    };
    assert!(memory.write(packets, NOWHERE, u32::MAX, true).is_err());
    assert!(memory.admit_read(packets, NOWHERE, u32::MAX, false).is_err());
    assert!(memory.atomic(packets, NOWHERE, AtomicOperation::FetchAdd(1)).is_err());
    assert!(memory.receive(packets, u32::MAX).is_err());
    assert!(memory.deliver(packets, arrival).is_err());
    assert!(memory.scatter(packets, UNKNOWN, u32::MAX).is_err());
    assert!(memory.scatter_value(packets, UNKNOWN, 0).is_err());
    assert!(memory.window(UNKNOWN).is_none());
}
