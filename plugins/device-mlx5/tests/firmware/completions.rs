//! CQEs, and the events that announce them. Offsets are those of `mlx5_cqe64` and `mlx5_err_cqe`.

use mlx5_layout::{command_in, cqc, modify_cq_in};
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::{Completion, Device, MessageDone, Network, Origin, RoceOrigin};
use wasmnic_plugin::types::{Arrival, Status, Trailer};

use crate::driver::{Driver, Qp, Ring, about, word};
use crate::linux::{CQ_DB_REQ_NOT, CQ_DB_REQ_NOT_SOL, cqe, ctrl, event, op, opcode};

fn with_cq(log_size: u8, microseconds: u16, count: u16) -> (Driver, Ring, Qp) {
    let mut driver = Driver::new();
    let cq = driver.moderated_cq(log_size, microseconds, count);
    let qp = driver.connected(&cq);
    (driver, cq, qp)
}

fn send(driver: &mut Driver, qp: &mut Qp, status: Status) {
    driver.post(qp, opcode::SEND, ctrl::CQ_UPDATE, 0, &[]);
    let tag = driver.fetch(qp).requests[0].tag;
    driver.complete(qp, tag, status);
}

fn receive(driver: &mut Driver, qp: &Qp, solicited: bool) {
    let trailer = Trailer::Immediate(0xfeed);
    let done = MessageDone {
        is_unexpected: false,
        qp: qp.number,
        queue: *driver.host.receive_queues.keys().next().unwrap(),
        tag: 0,
        arrival: Arrival { length: 300, written: false, trailer, solicited, source_qp: 0 },
        origin: Origin::Roce(RoceOrigin { network: Network::Ipv4, vlan: None, sender: (0, 0) }),
    };
    driver.device.complete(&mut driver.host, &[Completion::Message(done)]);
}

#[test]
fn the_owner_bit_turns_over_with_each_lap() {
    let (mut driver, mut cq, mut qp) = with_cq(2, 0, 0);
    for (counter, owner) in (0u16..).zip([0, 0, 0, 0, 1, 1, 1, 1, 0, 0]) {
        send(&mut driver, &mut qp, Status::Success);
        let [entry] = &driver.poll(&mut cq)[..] else { panic!("one send gives one entry") };
        assert_eq!(entry[63], cqe::REQ << 4 | owner);
        assert_eq!(word(entry, 56), u32::from(opcode::SEND) << 24 | qp.number);
        assert_eq!(entry[60..62], counter.to_be_bytes());
    }
}

#[test]
fn a_receive_gives_its_length_and_its_immediate() {
    let (mut driver, mut cq, qp) = with_cq(2, 0, 0);
    receive(&mut driver, &qp, false);
    let entry = &driver.poll(&mut cq)[0];
    assert_eq!(entry[63] >> 4, cqe::RESP_SEND_IMM);
    assert_eq!([36, 44, 56].map(|offset| word(entry, offset)), [0xfeed, 300, qp.number]);
}

#[test]
fn a_failure_gives_its_syndrome() {
    let (mut driver, mut cq, mut qp) = with_cq(2, 0, 0);
    for (status, syndrome) in [
        (Status::RemoteAccess, cqe::SYNDROME_REMOTE_ACCESS_ERR),
        (Status::RetriesExceeded, cqe::SYNDROME_TRANSPORT_RETRY_EXC_ERR),
        (Status::Flushed, cqe::SYNDROME_WR_FLUSH_ERR),
    ] {
        send(&mut driver, &mut qp, status);
        let entry = &driver.poll(&mut cq)[0];
        assert_eq!((entry[63] >> 4, entry[55]), (cqe::REQ_ERR, syndrome));
    }
}

#[test]
fn an_overrun_fails_the_cq_and_its_queue_pair() {
    let (mut driver, mut cq, mut qp) = with_cq(1, 0, 0);
    (0..3).for_each(|_| send(&mut driver, &mut qp, Status::Success));
    assert_eq!(driver.poll(&mut cq).len(), 2);
    assert_eq!(driver.broken_rules(), [Rule::QueueOverrun]);
    assert_eq!(driver.events(), [(event::CQ_ERROR, cq.number), (event::WQ_CATAS_ERROR, qp.number)]);
}

#[test]
fn an_arm_gives_one_event_even_for_an_entry_that_is_already_there() {
    let (mut driver, mut cq, qp) = with_cq(3, 0, 0);
    receive(&mut driver, &qp, false);
    assert_eq!(driver.events(), []);
    driver.arm(&cq, CQ_DB_REQ_NOT);
    assert_eq!(driver.events(), [(event::COMP, cq.number)]);
    receive(&mut driver, &qp, false);
    driver.poll(&mut cq);
    driver.arm(&cq, CQ_DB_REQ_NOT);
    assert_eq!(driver.events(), []);
    receive(&mut driver, &qp, false);
    assert_eq!(driver.events(), [(event::COMP, cq.number)]);
}

#[test]
fn a_solicited_arm_waits_for_a_solicited_or_failed_entry() {
    let (mut driver, mut cq, mut qp) = with_cq(3, 0, 0);
    driver.arm(&cq, CQ_DB_REQ_NOT_SOL);
    receive(&mut driver, &qp, false);
    assert_eq!(driver.events(), []);
    receive(&mut driver, &qp, true);
    assert_eq!(driver.events(), [(event::COMP, cq.number)]);
    driver.poll(&mut cq);
    driver.arm(&cq, CQ_DB_REQ_NOT_SOL);
    send(&mut driver, &mut qp, Status::RemoteAccess);
    assert_eq!(driver.events(), [(event::COMP, cq.number)]);
}

#[test]
fn moderation_ends_with_its_period_or_its_count() {
    let (mut driver, mut cq, qp) = with_cq(3, 16, 3);
    driver.arm(&cq, CQ_DB_REQ_NOT);
    receive(&mut driver, &qp, false);
    driver.advance(15_999);
    assert_eq!(driver.events(), []);
    driver.advance(1);
    assert_eq!(driver.events(), [(event::COMP, cq.number)]);

    driver.poll(&mut cq);
    driver.arm(&cq, CQ_DB_REQ_NOT);
    for events in [0, 0, 1] {
        receive(&mut driver, &qp, false);
        assert_eq!(driver.events().len(), events);
    }
    driver.advance(1_000_000);
    assert_eq!(driver.events(), []);
}

/// `copy_resize_cqes` looks for the marker, and the driver then steps over it.
#[test]
fn a_resize_ends_the_old_ring_with_a_marker() {
    let (mut driver, mut cq, qp) = with_cq(2, 0, 0);
    receive(&mut driver, &qp, false);
    let mut input = about(cq.number, modify_cq_in::SIZE);
    let larger = driver.ring(3, &mut input);
    command_in::OP_MOD.set(&mut input, 1);
    cqc::LOG_CQ_SIZE.set(modify_cq_in::CQ_CONTEXT.of_mut(&mut input), 3);
    driver.run(op::MODIFY_CQ, &input).unwrap();
    let opcodes = Vec::from_iter(driver.poll(&mut cq).iter().map(|entry| entry[63] >> 4));
    assert_eq!(opcodes, [cqe::RESP_SEND_IMM, cqe::RESIZE_CQ]);

    let mut cq = Ring { entries: larger.entries, log_size: 3, ..cq };
    receive(&mut driver, &qp, false);
    assert_eq!(driver.poll(&mut cq).len(), 1);
}
