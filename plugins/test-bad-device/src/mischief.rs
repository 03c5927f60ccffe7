//! Each thing that this device can do wrong, by its name.

use std::ops::Range;

use test_mischief::{hoard_memory, never_return};
use wasmnic_plugin::device::{
    Bar, Host, Offloads, Operation, PciFunction, Receives, Requests, Target,
};
use wasmnic_plugin::types::{QpState, Qpn, Service};

use test_mischief::loopback::{IDLE_QP, QP, RECEIVE_QUEUE, settings};

#[derive(Clone, Copy)]
pub enum Mischief {
    Function(fn(&mut PciFunction)),
    Requests(fn(&mut Requests)),
    Receives(fn(&mut Receives)),
    /// When the first packets of a message have arrived, and the rest have not left.
    MidBurst(fn(&mut dyn Host)),
    /// The numbers to list, from the first and the most that were asked for.
    Listing(fn(u32, u32) -> Range<u32>),
}

/// Nothing has this number.
const UNKNOWN: u32 = 99;

pub const MISCHIEF: &[(&str, Mischief)] = &[
    ("no-vectors", Mischief::Function(|it| it.vectors = 0)),
    ("too-many-vectors", Mischief::Function(|it| it.vectors = u16::MAX)),
    ("odd-bar", Mischief::Function(|it| it.bars[0].index = 3)),
    (
        "all-bars",
        Mischief::Function(|it| it.bars.extend([2, 4].map(|index| Bar { index, ..it.bars[0] }))),
    ),
    ("bar-twice", Mischief::Function(|it| it.bars.push(it.bars[0]))),
    ("empty-bar", Mischief::Function(|it| it.bars[0].size = 0)),
    ("long-capability", Mischief::Function(|it| it.vendor_capabilities.push(vec![0; 255]))),
    ("endless", Mischief::Requests(|_| never_return())),
    ("greedy", Mischief::Requests(|_| hoard_memory())),
    ("request-of-unknown-qp", Mischief::Requests(|it| it.requests[0].qp = UNKNOWN)),
    ("unasked-request", Mischief::Requests(|it| it.requests[0].qp = IDLE_QP)),
    ("too-many-requests", Mischief::Requests(|it| it.requests = it.requests.repeat(2000))),
    ("request-without-segments", Mischief::Requests(|it| it.segments.clear())),
    ("request-of-many-segments", Mischief::Requests(|it| it.requests[0].segments = u16::MAX)),
    (
        "unknown-destination",
        Mischief::Requests(|it| it.requests[0].target = Target::Destination(0)),
    ),
    (
        "frame-on-reliable-qp",
        Mischief::Requests(|it| it.requests[0].operation = Operation::Frame(Offloads::NONE)),
    ),
    ("request-too-long", Mischief::Requests(|it| it.segments[0].length = u32::MAX)),
    ("request-that-wraps", Mischief::Requests(|it| it.segments[0].address = u64::MAX)),
    ("entry-of-unknown-queue", Mischief::Receives(|it| it.receives[0].queue = UNKNOWN)),
    ("too-many-entries", Mischief::Receives(repeat_entries)),
    ("entry-without-segments", Mischief::Receives(|it| it.segments.clear())),
    ("entry-that-wraps", Mischief::Receives(|it| it.segments[0].address = u64::MAX)),
    ("unknown-vector", Mischief::MidBurst(|host| host.interrupt(1))),
    ("polled-byte-outside", Mischief::MidBurst(|host| _ = host.publish(0, &[0; 64], 64, 64))),
    ("entries-of-no-size", Mischief::MidBurst(|host| _ = host.publish(0, &[], 0, 0))),
    ("part-of-an-entry", Mischief::MidBurst(|host| _ = host.publish(0, &[0; 65], 64, 0))),
    ("long-read", Mischief::MidBurst(|host| _ = host.read(0, u32::MAX))),
    ("much-own-memory", Mischief::MidBurst(|host| _ = host.own_memory(u32::MAX))),
    ("shrink-own-memory", Mischief::MidBurst(|host| _ = host.own_memory(4096))),
    ("ring-unknown-qp", Mischief::MidBurst(|host| host.ring(UNKNOWN))),
    ("qp-twice", Mischief::MidBurst(|host| _ = host.create_qp(QP, Service::Reliable))),
    ("qp-too-high", Mischief::MidBurst(|host| _ = host.create_qp(Qpn::MAX, Service::Reliable))),
    ("many-ports", Mischief::MidBurst(|host| host.set_vxlan_ports(&[0; 1000]))),
    ("lower-mtu", Mischief::MidBurst(|host| host.configure_qp(QP, settings(0)))),
    ("reset-qp", Mischief::MidBurst(|host| host.set_qp_state(QP, QpState::Reset))),
    ("destroy-qp", Mischief::MidBurst(|host| host.destroy_qp(QP))),
    ("replace-qp", Mischief::MidBurst(replace_qp)),
    ("remove-queue", Mischief::MidBurst(|host| host.remove_receive_queue(RECEIVE_QUEUE))),
    ("list-before-page", Mischief::Listing(|first, _| 0..first)),
    ("list-past-page", Mischief::Listing(|first, most| first..first + most + 1)),
];

fn repeat_entries(batch: &mut Receives) {
    batch.receives = batch.receives.repeat(2000);
    batch.segments = batch.segments.repeat(2000);
}

/// With one of the same number that cannot take the packets on their way.
fn replace_qp(host: &mut dyn Host) {
    host.destroy_qp(QP);
    host.create_qp(QP, Service::Ethernet);
    host.set_qp_state(QP, QpState::ReadyToSend);
}
