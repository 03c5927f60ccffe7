//! Send and receive WQEs, as the emulator gets them.

use mlx5_layout::alloc_memic_in;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::{Demand, Device, Operation, RequestFlags, Segment};
use wasmnic_plugin::types::{
    AtomicMessage, AtomicOperation, CompareSwap, Message, QpState, RemoteMemory, Status,
    WriteMessage,
};

use crate::driver::{DEPTH, Driver, Qp, data_segment};
use crate::linux::{INLINE_SEG, TERMINATE_SCATTER_LIST_LKEY, ctrl, event, op, opcode};

const REMOTE: RemoteMemory = RemoteMemory { key: 0x1234, address: 0x7000_0000_1000 };

fn connected() -> (Driver, Qp) {
    let mut driver = Driver::new();
    let cq = driver.cq(4);
    let qp = driver.connected(&cq);
    (driver, qp)
}

/// `mlx5_wqe_raddr_seg`.
fn remote() -> Vec<u8> {
    [&REMOTE.address.to_be_bytes()[..], &REMOTE.key.to_be_bytes(), &[0; 4]].concat()
}

/// `mlx5_wqe_inline_seg`.
fn inline(data: &[u8]) -> Vec<u8> {
    [&(INLINE_SEG | data.len() as u32).to_be_bytes(), data].concat()
}

#[test]
fn a_write_has_its_target_its_flags_and_its_segments() {
    let (mut driver, mut qp) = connected();
    let segments = [remote(), data_segment(100, 0x900, 0x5000), data_segment(0, 0x900, 0)].concat();
    let flags = ctrl::CQ_UPDATE | ctrl::SOLICITED;
    driver.post(&mut qp, opcode::RDMA_WRITE_IMM, flags, 0xfeed, &segments);
    assert_eq!(driver.host.rung, [qp.number]);

    let batch = driver.fetch(&qp);
    let write = Message::Write(WriteMessage { to: REMOTE, immediate: Some(0xfeed) });
    assert_eq!(batch.requests[0].operation, Operation::Message(write));
    assert_eq!(batch.requests[0].flags, RequestFlags::SIGNALLED | RequestFlags::SOLICITED);
    assert_eq!(batch.segments, [Segment { key: Some(0x900), address: 0x5000, length: 100 }]);
    assert_eq!(driver.fetch(&qp).requests, []);
}

#[test]
fn an_atomic_gives_the_swap_before_the_comparison() {
    let (mut driver, mut qp) = connected();
    let operands = [5u64, 6].map(u64::to_be_bytes).concat();
    let segments = [remote(), operands, data_segment(8, 0x900, 0x5000)].concat();
    driver.post(&mut qp, opcode::ATOMIC_CS, 0, 0, &segments);
    let operation = AtomicOperation::CompareSwap(CompareSwap { swap: 5, compare: 6 });
    let atomic = Message::Atomic(AtomicMessage { at: REMOTE, operation });
    assert_eq!(driver.fetch(&qp).requests[0].operation, Operation::Message(atomic));
}

#[test]
fn inline_data_goes_on_at_the_start_of_the_ring() {
    let (mut driver, mut qp) = connected();
    (1..DEPTH).for_each(|_| driver.post(&mut qp, opcode::NOP, 0, 0, &[]));
    driver.fetch(&qp);
    let data = Vec::from_iter(0..100);
    driver.post(&mut qp, opcode::SEND, 0, 0, &inline(&data));

    let segments = driver.fetch(&qp).segments;
    assert_eq!(Vec::from_iter(segments.iter().map(|it| it.key)), [None, None]);
    let parts = segments.iter().map(|it| driver.host.memory.read(it.address, it.length as usize));
    assert_eq!(Vec::from_iter(parts).concat(), data);
}

#[test]
fn a_malformed_wqe_fails_in_its_turn() {
    let (mut driver, mut qp) = connected();
    driver.post(&mut qp, opcode::RDMA_READ, 0, 0, &[]);
    driver.post(&mut qp, opcode::RDMA_READ, 0, 0, &[remote(), inline(b"room")].concat());
    driver.post(&mut qp, 0x7f, 0, 0, &[]);
    driver.post(&mut qp, opcode::NOP, 0, 0, &[]);
    let operations = Vec::from_iter(driver.fetch(&qp).requests.iter().map(|it| it.operation));
    let malformed = Operation::Malformed(Status::LocalOperation);
    assert_eq!(operations, [malformed, malformed, malformed, Operation::Nothing]);
    assert_eq!(driver.broken_rules(), [Rule::MalformedRequest; 3]);
}

#[test]
fn posting_more_than_the_ring_holds_is_fatal() {
    let (mut driver, mut qp) = connected();
    (0..=DEPTH).for_each(|_| driver.post(&mut qp, opcode::NOP, 0, 0, &[]));
    assert_eq!(driver.fetch(&qp).requests, []);
    assert_eq!(driver.broken_rules(), [Rule::QueueOverrun]);
    assert_eq!(driver.host.qps[&qp.number].state, QpState::Error);
    assert_eq!(driver.events(), [(event::WQ_CATAS_ERROR, qp.number)]);
}

#[test]
fn a_scatter_list_ends_at_its_entrys_end_or_at_the_terminator() {
    let (mut driver, qp) = connected();
    let keys = [0x900, 0xa00, 0xb00, TERMINATE_SCATTER_LIST_LKEY];
    driver.host.memory.write(qp.receives, &keys.map(|key| data_segment(64, key, 0x5000)).concat());
    driver.host.memory.write(qp.record, &2u32.to_be_bytes());
    let queue = *driver.host.receive_queues.keys().next().unwrap();
    let demand = Demand { queue, count: 5, longest_frame: 0 };
    let batch = driver.device.fetch_receives(&mut driver.host, &[demand]);
    assert_eq!(Vec::from_iter(batch.receives.iter().map(|it| it.segments)), [2, 1]);
    assert_eq!(Vec::from_iter(batch.segments.iter().filter_map(|it| it.key)), keys[..3]);
}

/// A driver fills device memory, updates the record and rings. Only the record is in RAM, where we
/// may see it before the writes that came first.
#[test]
fn with_device_memory_a_request_waits_for_its_own_doorbell() {
    let (mut driver, mut qp) = connected();
    let mut input = [0; alloc_memic_in::SIZE];
    let last_page_of_the_bar = 4095 << 12;
    alloc_memic_in::RANGE_START_ADDR.set(&mut input, last_page_of_the_bar);
    alloc_memic_in::MEMIC_SIZE.set(&mut input, 64);
    driver.run(op::ALLOC_MEMIC, &input).unwrap();

    driver.post(&mut qp, opcode::SEND, 0, 0, &inline(b"first"));
    driver.host.memory.write(qp.record + 4, &2u32.to_be_bytes());
    assert_eq!(driver.fetch(&qp).requests.len(), 1);
    assert_eq!(driver.fetch(&qp).requests, []);
    driver.post(&mut qp, opcode::SEND, 0, 0, &inline(b"second"));
    assert_eq!(driver.fetch(&qp).requests.len(), 1);
}
