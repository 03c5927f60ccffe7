//! Sound objects with small numbers, for odd calls to meet, and sound work for them.

use test_mischief::Dice;
use test_mischief::loopback::{self, RECEIVE_QUEUE};
use wasmnic_plugin::device::keys::{Access, Layout, MemoryKey, Paging, Piece};
use wasmnic_plugin::device::queue_pairs::Settings;
use wasmnic_plugin::device::steering::{Group, Point, Rule, Target as Exit};
use wasmnic_plugin::device::subnet::Identity;
use wasmnic_plugin::device::{
    Destination, Host, Offloads, Operation, Request, RequestFlags, Requests, Segment, Target,
};
use wasmnic_plugin::types::{
    AtomicMessage, Message, QpState, Qpn, Recipient, RemoteMemory, Service, WriteMessage,
};

const KEY_BYTES: u32 = 1 << 14;
const ETHERNET_QP: Qpn = 7;
const ETHERNET_QUEUE: u32 = 5;

pub fn set_up(host: &mut dyn Host) {
    host.family();
    if host.is_infiniband() {
        let (guid, bits_per_second) = (1, 100_000_000_000);
        let (vendor_id, device_id, blank_attributes) = Default::default();
        // Its port stays down, so no queue pair could do anything.
        return host.start_agents(&Identity {
            guid,
            vendor_id,
            device_id,
            bits_per_second,
            blank_attributes,
        });
    }
    loopback::connect(host);
    host.configure_qp(loopback::QP, settings(loopback::QP));
    for (qp, service) in [
        (4, Service::Unreliable),
        (5, Service::Datagram),
        (6, Service::DynamicInitiator),
        (ETHERNET_QP, Service::Ethernet),
    ] {
        host.create_qp(qp, service);
        host.configure_qp(qp, settings(qp));
        for state in [QpState::Init, QpState::ReadyToReceive, QpState::ReadyToSend] {
            host.set_qp_state(qp, state);
        }
    }

    let paged = Layout::Paged(Paging { shift: 12, offset: 0 });
    for (index, layout) in [(1, Layout::Direct), (2, paged), (3, Layout::Indirect)] {
        host.put_key(MemoryKey { layout, ..key(index) });
    }
    host.put_pages(2, 0, &[0x3000, 0x2000, 0x1000, 0]);
    host.put_pieces(3, 0, &[Piece { key: 2 << 8, address: 0, length: KEY_BYTES, stride: 0 }]);

    host.put_receive_queue(ETHERNET_QUEUE, loopback::READY_QUEUE);
    host.put_group(1, &Group::new(vec![ETHERNET_QUEUE], None));
    host.put_table(0, None);
    host.put_rule(0, 7, &rule());
    host.set_root(Point::ReceivedFrames, Some(0));
    host.enable_tags(RECEIVE_QUEUE);
}

pub fn settings(qp: Qpn) -> Settings {
    let mut settings = Settings { access: Access::all(), ..loopback::settings(256) };
    let connection = &mut settings.connection;
    (connection.remote_qp, connection.initiator_depth, connection.responder_depth) = (qp, 2, 2);
    settings
}

pub fn key(index: u32) -> MemoryKey {
    MemoryKey {
        key: index << 8,
        valid: true,
        protection_domain: Some(0),
        access: Access::all(),
        bound_to: None,
        start: 0,
        length: KEY_BYTES.into(),
        layout: Layout::Direct,
        takes_faults: false,
    }
}

pub fn rule() -> Rule {
    let (conditions, edits, counters) = Default::default();
    Rule { conditions, edits, targets: vec![Exit::Group(1)], tag: None, counters }
}

pub fn segment(dice: &mut Dice) -> Segment {
    let (key, length) = (1 + dice.below(3) as u32, [600, 8, 0, 100, 9000][dice.below(5)]);
    Segment { key: Some(key << 8), address: 0, length }
}

pub fn request(qp: Qpn, dice: &mut Dice) -> Requests {
    let at = RemoteMemory { key: (1 + dice.below(3) as u32) << 8, address: 0 };
    let operation = match dice.below(5) {
        _ if qp == ETHERNET_QP => Operation::Frame(dice.spoilt(Offloads::NONE)),
        0 => Operation::Message(Message::Send(dice.draw())),
        1 => Operation::Message(Message::Write(WriteMessage { to: at, immediate: dice.draw() })),
        2 => Operation::Message(Message::Read(at)),
        3 => Operation::Message(Message::Atomic(AtomicMessage { at, operation: dice.draw() })),
        _ => Operation::Local(0),
    };
    let target = if matches!(qp, 5 | 6) { Target::Destination(0) } else { Target::Peer };
    let flags = RequestFlags::SIGNALLED;
    let recipient = Recipient { qp, queue_key: 0, access_key: 0 };
    Requests {
        requests: vec![Request { qp, tag: 0, flags, segments: 1, target, operation }],
        segments: vec![segment(dice)],
        destinations: Vec::from_iter(settings(qp).path.map(|path| Destination { path, recipient })),
    }
}
