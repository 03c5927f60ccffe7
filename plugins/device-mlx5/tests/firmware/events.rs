//! EQs and their interrupts.

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::keys::PageFault;
use wasmnic_plugin::device::{Device, Event};

use crate::driver::{Driver, VECTOR};
use crate::linux::event;

fn flap(driver: &mut Driver, times: usize) {
    (0..times).for_each(|_| driver.device.notify(&mut driver.host, Event::Link(false)));
}

#[test]
fn an_event_goes_to_each_eq_that_subscribes() {
    const PORT_CHANGE_SUBTYPE_DOWN: u8 = 1;
    let mut driver = Driver::new();
    let mut port = driver.eq(2, &[event::PORT_CHANGE]);
    let mut other = driver.eq(2, &[event::CQ_ERROR]);
    flap(&mut driver, 1);
    let entry = &driver.poll(&mut port)[0];
    assert_eq!([entry[1], entry[3]], [event::PORT_CHANGE, PORT_CHANGE_SUBTYPE_DOWN]);
    assert_eq!(entry[40] >> 4, 1, "the port's number");
    assert_eq!((driver.events().len(), driver.poll(&mut other).len()), (1, 0));
}

#[test]
fn an_eq_interrupts_once_for_each_arm() {
    let mut driver = Driver::new();
    let mut eq = driver.eq(3, &[event::PORT_CHANGE]);
    driver.update_eq(&eq, true);
    flap(&mut driver, 2);
    assert_eq!(driver.host.interrupts, [VECTOR]);
    driver.update_eq(&eq, true);
    assert_eq!(driver.host.interrupts, [VECTOR; 2], "entries are still unread");
    driver.poll(&mut eq);
    driver.update_eq(&eq, true);
    assert_eq!(driver.host.interrupts, [VECTOR; 2]);
}

#[test]
fn events_wait_for_room_in_a_full_eq() {
    let mut driver = Driver::new();
    let mut eq = driver.eq(2, &[event::PORT_CHANGE]);
    flap(&mut driver, 10);
    for count in [4, 4, 2, 0] {
        assert_eq!(driver.poll(&mut eq).len(), count);
        driver.update_eq(&eq, false);
    }
}

#[test]
fn the_checker_hears_once_of_an_eq_that_keeps_losing_events() {
    let mut driver = Driver::new();
    flap(&mut driver, 17_000);
    assert_eq!(driver.broken_rules(), [Rule::QueueOverrun]);
}

#[test]
fn a_page_fault_that_no_eq_takes_is_not_resolved() {
    let mut driver = Driver::new();
    let fault = PageFault { ticket: 7, key: 0x900, address: 0x5000, length: 1 };
    driver.device.notify(&mut driver.host, Event::PageFault(fault));
    assert_eq!(driver.host.resumed, [(7, false)]);
}
