//! An RC responder on the SDK's fake placement. Headers are as in the InfiniBand specification.

use ib_transport::IbTransport;
use wasmnic_plugin::fake::{self, FakePlacement, Placed};
use wasmnic_plugin::transport::{Event, Fault, Packets, Transport, Update};
use wasmnic_plugin::types::{Connection, QpState, RemoteMemory, Service};

const WRITE_ONLY: u8 = 0x0a;
const ACKNOWLEDGE: u8 = 0x11;
const NAK_SEQUENCE: u8 = 0x60;
const NAK_ACCESS: u8 = 0x62;

/// Gives a write of 8 bytes to a queue pair that expects PSN 5. Returns the PSN and the syndrome
/// of the response.
fn write(memory: &mut FakePlacement, psn: u8) -> (u8, u8) {
    let (mut transport, _) = IbTransport::<false>::start(&fake::boot(&[])).unwrap();
    let connection =
        Connection { mtu: 256, receive_psn: 5, partition_key: 0xffff, ..Connection::default() };
    let update =
        |state| Event::Update(Update { qp: 2, service: Service::Reliable, state, connection });
    let packets = Packets { id: 9, qp: 2, header_length: 28, count: 1, payload_length: 8 };
    let events = [update(QpState::Init), update(QpState::ReadyToReceive), Event::Packets(packets)];
    let bth = [WRITE_ONLY, 0, 0xff, 0xff, 0, 0, 0, 2, 0x80, 0, 0, psn];
    let reth = [0, 0x5000, 0x900, 8].map(u32::to_be_bytes).concat();
    let response = transport.step(memory, 0, &events, &[&bth[..], &reth].concat()).headers;
    assert_eq!(response[0], ACKNOWLEDGE);
    (response[11], response[12])
}

#[test]
fn a_write_is_placed_and_acknowledged() {
    let mut memory = FakePlacement::default();
    let (psn, syndrome) = write(&mut memory, 5);
    assert_eq!((psn, syndrome >> 5), (5, 0));
    let to = RemoteMemory { key: 0x900, address: 0x5000 };
    assert_eq!(memory.placed, [(9, Placed::Write { to, rest: 8, begins: true })]);
}

#[test]
fn a_write_that_its_key_forbids_gets_a_nak() {
    let mut memory = FakePlacement { faults: [Fault::Access].into(), ..FakePlacement::default() };
    assert_eq!(write(&mut memory, 5), (5, NAK_ACCESS));
}

#[test]
fn a_write_after_a_gap_is_not_placed() {
    let mut memory = FakePlacement::default();
    assert_eq!(write(&mut memory, 7), (5, NAK_SEQUENCE));
    assert_eq!(memory.placed, []);
}
