//! Fault rules.

use wasmnic_plugin::device::{Device, Event, Operation, Timing};
use wasmnic_plugin::fake;
use wasmnic_plugin::types::{QpState, Status};

use crate::driver::Driver;
use crate::linux::{event, op, opcode, stat};

const FAULT: u32 = 1;

/// Its trigger fires at each match.
fn add(driver: &mut Driver, keys: &[(&str, &str)]) -> Result<Timing, String> {
    driver.host.firing.insert(FAULT);
    driver.device.add_fault(&mut driver.host, FAULT, &fake::parameters(keys), true)
}

#[test]
fn a_command_fails_while_its_rule_fires() {
    let mut driver = Driver::new();
    let rule = [("effect", "fail-command"), ("command", "ALLOC_PD"), ("status", "no-resources")];
    for (keys, status) in [(&rule[..], stat::NO_RES_ERR), (&rule[..2], stat::INT_ERR)] {
        assert_eq!(add(&mut driver, keys), Ok(Timing::Armed));
        assert_eq!(driver.run(op::ALLOC_PD, &[0; 16]), Err(status));
        assert_eq!(driver.run(op::NOP, &[0; 16]), Ok(()));
        driver.host.firing.clear();
        assert_eq!(driver.run(op::ALLOC_PD, &[0; 16]), Ok(()));
        driver.device.remove_fault(FAULT);
    }
}

#[test]
fn a_delayed_command_lets_others_pass() {
    let mut driver = Driver::new();
    add(&mut driver, &[("effect", "delay-command"), ("command", "NOP"), ("delay_ms", "2")])
        .unwrap();
    driver.fill_slot(1, op::NOP, &[0; 16], 16);
    driver.ring_slots(1 << 1);
    driver.run(op::ALLOC_PD, &[0; 16]).unwrap();
    driver.advance(1_999_999);
    assert_eq!(driver.answer(1), None);
    driver.advance(1);
    assert_eq!(driver.answer(1), Some(Ok(vec![0; 16])));
}

#[test]
fn only_the_matching_requests_fail() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let mut qp = driver.connected(&cq);
    add(
        &mut driver,
        &[("effect", "fail-request"), ("request", "send"), ("status", "remote-access")],
    )
    .unwrap();
    driver.post(&mut qp, opcode::NOP, 0, 0, &[]);
    driver.post(&mut qp, opcode::SEND, 0, 0, &[]);
    let operations = Vec::from_iter(driver.fetch(&qp).requests.iter().map(|it| it.operation));
    assert_eq!(operations, [Operation::Nothing, Operation::Malformed(Status::RemoteAccess)]);
}

#[test]
fn a_fatal_event_also_fails_its_queue_pair() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.connected(&cq);
    let rule = |number| [("effect", "event"), ("event", "qp-fatal"), ("number", number)];
    let number = qp.number.to_string();
    assert_eq!(add(&mut driver, &rule("0x999")), Err("QP 0x999 does not exist".into()));
    assert_eq!(add(&mut driver, &rule(&number)), Ok(Timing::Immediate));
    assert_eq!(driver.events(), [(event::WQ_CATAS_ERROR, qp.number)]);
    assert_eq!(driver.host.qps[&qp.number].state, QpState::Error);
}

#[test]
fn a_lost_interrupt_leaves_its_event_in_the_eq() {
    let mut driver = Driver::new();
    add(&mut driver, &[("effect", "lose-interrupt")]).unwrap();
    driver.update_eq(&driver.eq.clone(), true);
    driver.device.notify(&mut driver.host, Event::Link(false));
    assert_eq!((driver.host.interrupts.len(), driver.events().len()), (0, 1));
}

#[test]
fn a_crash_waits_for_the_call_that_asked_for_it_to_return() {
    let mut driver = Driver::new();
    assert_eq!(add(&mut driver, &[("effect", "crash")]), Ok(Timing::Immediate));
    assert!(!driver.host.has_crashed);
    driver.device.notify(&mut driver.host, Event::Timer);
    assert!(driver.host.has_crashed);
}
