//! What keeps an object alive, and what goes with it.

use mlx5_layout::attach_to_mcg_in;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Status;

use crate::driver::{Driver, about};
use crate::linux::{op, stat};

#[test]
fn an_object_outlives_those_that_use_it() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.connected(&cq);
    let used = [
        (op::DESTROY_CQ, cq.number),
        (op::DESTROY_EQ, driver.eq.number),
        (op::DEALLOC_PD, driver.pd),
    ];
    for (opcode, number) in used {
        assert_eq!(driver.run_on(opcode, number), Err(stat::RES_BUSY));
    }
    assert_eq!(driver.broken_rules(), [Rule::ObjectInUse; 3]);
    driver.run_on(op::DESTROY_QP, qp.number).unwrap();
    for (opcode, number) in used {
        assert_eq!(driver.run_on(opcode, number), Ok(()));
        assert_eq!(driver.run_on(opcode, number), Err(stat::BAD_RES_ERR));
    }
}

#[test]
fn a_queue_pair_takes_its_receive_queue_and_its_memberships_with_it() {
    const UD: u8 = 2;
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.qp(UD, &cq);
    let mut input = about(qp.number, attach_to_mcg_in::SIZE);
    attach_to_mcg_in::MULTICAST_GID.of_mut(&mut input).fill(0xff);
    driver.run(op::ATTACH_TO_MCG, &input).unwrap();
    assert_eq!(driver.host.multicast[&(u64::MAX, u64::MAX)], [qp.number]);

    driver.run_on(op::DESTROY_QP, qp.number).unwrap();
    let host = &driver.host;
    assert_eq!([host.qps.len(), host.receive_queues.len(), host.multicast.len()], [0; 3]);
}

/// The kernel follows a CQE's queue number unchecked.
#[test]
fn a_late_completion_finds_neither_its_queue_pair_nor_a_new_one() {
    let mut driver = Driver::new();
    let mut cq = driver.cq(2);
    let old = driver.connected(&cq);
    driver.run_on(op::DESTROY_QP, old.number).unwrap();
    driver.connected(&cq);
    driver.complete(&old, 0, Status::Flushed);
    assert_eq!(driver.poll(&mut cq).len(), 0);
}

#[test]
fn a_teardown_removes_and_reports_what_is_left() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    driver.connected(&cq);
    driver.run(op::TEARDOWN_HCA, &[0; 16]).unwrap();
    assert_eq!(driver.broken_rules(), [Rule::LeakedObjects]);
    assert_eq!([driver.host.qps.len(), driver.host.receive_queues.len()], [0; 2]);
    assert_eq!(driver.run_on(op::DESTROY_CQ, cq.number), Err(stat::BAD_RES_ERR));
}
