//! Long work is cut into steps, which the timer carries on.

use wasmnic_plugin::device::{Device, Event};
use wasmnic_plugin::types::Status;

use crate::driver::Driver;
use crate::linux::{CQ_DB_REQ_NOT, event, op};

/// With their receive queues, more than one step removes.
const QPS: usize = 2500;

fn crowded() -> Driver {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    (0..QPS).for_each(|_| _ = driver.qp(0, &cq));
    driver
}

#[test]
fn a_doorbell_for_every_slot_runs_one_command_in_each_call() {
    let mut driver = Driver::new();
    (0..32).for_each(|slot| driver.fill_slot(slot, op::NOP, &[0; 16], 16));
    driver.ring_slots(u32::MAX);
    let answered = |driver: &Driver| (0..32).filter_map(|slot| driver.answer(slot)).count();
    assert_eq!(answered(&driver), 1);
    assert_eq!(driver.advance(0), 31);
    assert_eq!(answered(&driver), 32);
}

#[test]
fn a_teardown_is_answered_when_its_last_object_has_gone() {
    let mut driver = crowded();
    assert_eq!(driver.submit(op::TEARDOWN_HCA, &[0; 16], 16), None);
    assert!(!driver.host.receive_queues.is_empty());
    driver.advance(0);
    assert_eq!(driver.answer(0), Some(Ok(vec![0; 16])));
    assert_eq!([driver.host.qps.len(), driver.host.receive_queues.len()], [0; 2]);
}

/// After kexec, nothing has been torn down.
#[test]
fn a_new_drivers_first_command_waits_for_the_old_ones_objects_to_go() {
    let mut driver = crowded();
    let cq = driver.cq(2);
    (0..2 * QPS).for_each(|_| _ = driver.qp(0, &cq));
    driver.give_command_queue();
    assert_eq!(driver.submit(op::INIT_HCA, &[0; 16], 16), None);
    driver.advance(0);
    assert_eq!(driver.answer(0), Some(Ok(vec![0; 16])));
    assert_eq!([driver.host.qps.len(), driver.host.receive_queues.len()], [0; 2]);
}

#[test]
fn a_long_backlog_reaches_its_eq_in_parts() {
    let mut driver = Driver::new();
    let mut eq = driver.eq(11, &[event::PORT_CHANGE]);
    (0..4096).for_each(|_| driver.device.notify(&mut driver.host, Event::Link(false)));
    assert_eq!(driver.poll(&mut eq).len(), 2048);
    driver.update_eq(&eq, false);
    let at_once = driver.poll(&mut eq).len();
    driver.advance(0);
    assert!(at_once < 2048);
    assert_eq!(at_once + driver.poll(&mut eq).len(), 2048);
}

#[test]
fn many_moderation_periods_end_in_several_calls() {
    const CQS: usize = 1500;
    let mut driver = Driver::new();
    driver.eq = driver.eq(11, &[]);
    for _ in 0..CQS {
        let cq = driver.moderated_cq(1, 1, 0);
        let qp = driver.qp(0, &cq);
        driver.arm(&cq, CQ_DB_REQ_NOT);
        driver.complete(&qp, 0, Status::Success);
    }
    assert!(driver.advance(1000) > 1);
    assert_eq!(driver.events().len(), CQS);
}

#[test]
fn a_listing_goes_on_from_a_number() {
    let mut driver = Driver::new();
    let pds = [(); 5].map(|()| driver.create(op::ALLOC_PD, &[0; 16]).unwrap());
    driver.run_on(op::DEALLOC_PD, pds[2]).unwrap();
    let mut list =
        |first| Vec::from_iter(driver.device.objects("pd", first, 2).iter().map(|it| it.number));
    assert_eq!(list(pds[1]), [pds[1], pds[3]]);
    assert_eq!(list(pds[4]), [pds[4]]);
    assert_eq!(list(u32::MAX), []);
}
