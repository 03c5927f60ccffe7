//! The device's fault rules: what they can match, and what they do.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mlx5_driver::layout::{eqe, eqe_qp_srq, health_buffer, initial_seg, object};
use mlx5_driver::opcode::{ALLOC_PD, DEALLOC_PD};
use mlx5_driver::{Driver, Endpoint, Kind, Link, Network, Work};

use crate::pairs;

const FATAL: u8 = 0x05;

fn nic() -> Driver {
    Network::new().add_nic(0)
}

fn try_rule(driver: &Driver, keys: &str) -> anyhow::Result<u32> {
    let network = driver.network();
    network.engine().add_fault(network.now(), &pairs(&format!("nic=nic0 {keys}")))
}

fn add_rule(driver: &Driver, keys: &str) -> u32 {
    try_rule(driver, keys).unwrap()
}

fn frees(driver: &Driver, pd: u32) -> bool {
    driver.about(DEALLOC_PD, pd, object::SIZE).is_ok()
}

#[test]
fn a_rule_tells_commands_of_one_name_apart() {
    let driver = nic();
    let pds = [(); 2].map(|()| driver.allocate(ALLOC_PD));
    for other in ["context=user", "context=7", "op_mod=1"] {
        add_rule(&driver, &format!("effect=fail-command command=DEALLOC_PD {other}"));
    }
    add_rule(&driver, "effect=fail-command command=any register=0");
    add_rule(&driver, &format!("effect=fail-command command=any context=kernel object={}", pds[1]));
    assert_eq!(pds.map(|pd| frees(&driver, pd)), [true, false]);
}

#[test]
fn a_rule_acts_from_the_nth_match_on() {
    let driver = nic();
    let pds = [(); 4].map(|()| driver.allocate(ALLOC_PD));
    add_rule(&driver, "effect=fail-command command=DEALLOC_PD from=3");
    assert_eq!(pds.map(|pd| frees(&driver, pd)), [true, true, false, false]);
}

#[test]
fn a_rule_that_cannot_act_is_refused() {
    let driver = nic();
    for (keys, cause) in [
        ("effect=fail-command command=ALLOC_PD object=1", "has no `object`"),
        ("effect=fail-command command=NOP register=1", "has no `register`"),
        ("effect=crash op_mod=1", "unknown parameter `op_mod`"),
        ("effect=set-reply command=any field=number value=1", "name one"),
        ("effect=set-reply command=NOP field=number value=1", "`field`"),
        ("effect=set-reply command=ALLOC_PD field=number value=0x1000000", "24 bits"),
        ("effect=health syndrome=0", "`syndrome`"),
        ("effect=event event=rq-fatal number=5", "does not exist"),
    ] {
        let error = try_rule(&driver, keys).unwrap_err().to_string();
        assert!(error.contains(cause), "{keys}: {error}");
    }
}

#[test]
fn a_late_command_is_answered_late_and_each_hit_is_traced() {
    let driver = nic();
    let (network, times) = (driver.network(), Arc::new(Mutex::new(Vec::new())));
    let (pd, sink) = (driver.allocate(ALLOC_PD), times.clone());
    network.engine().on_trace(Some(Arc::new(move |line| {
        let event = line.get("event").unwrap().to_string();
        sink.lock().unwrap().push((event, line.number("time_ns").unwrap()));
    })));
    let start = network.now().as_nanos() as u64;
    add_rule(&driver, "effect=late-command command=DEALLOC_PD delay_ms=50");
    assert!(frees(&driver, pd));
    let wanted = [("fault".into(), start), ("command".into(), start + 50_000_000)];
    assert_eq!(*times.lock().unwrap(), wanted);
}

#[test]
fn a_freed_number_comes_back_at_once_only_under_a_rule() {
    let driver = nic();
    let pds = [(); 2].map(|()| driver.allocate(ALLOC_PD));
    assert!(pds.iter().all(|&pd| frees(&driver, pd)));
    add_rule(&driver, "effect=reuse-number command=ALLOC_PD times=1");
    assert_eq!([(); 2].map(|()| driver.allocate(ALLOC_PD)), [pds[1], pds[1] + 1]);
}

#[test]
fn a_field_of_a_reply_or_of_a_completion_is_set() {
    let driver = nic();
    let (mut here, there) = Endpoint::pair(&driver, &driver, Link::default());
    add_rule(&driver, "effect=set-reply command=ALLOC_PD field=number value=0xabc");
    assert_eq!(driver.allocate(ALLOC_PD), 0xabc);

    for (qp, value) in [(here.qp.number, 77), (there.qp.number, 88)] {
        add_rule(&driver, &format!("effect=set-completion qp={qp} field=byte_cnt value={value}"));
    }
    here.qp.send(Work::read(here.region.piece(0, 8), there.region.piece(0, 8)));
    assert_eq!(here.wait().length, 77);
}

#[test]
fn an_event_follows_the_command_that_makes_its_object() {
    let driver = nic();
    add_rule(&driver, "effect=event event=qp-fatal command=CREATE_QP");
    let qp = driver.create_qp(Kind::Reliable, &driver.create_cq(4), 4, None);
    assert_eq!(driver.event().map(|it| (it.kind, it.queue)), Some((FATAL, qp.number)));

    add_rule(&driver, "effect=event event=rq-fatal command=MODIFY_RQ");
    driver.create_ethernet_queues(&driver.create_cq(4));
    let event = driver.event().unwrap();
    assert_eq!((event.kind, eqe_qp_srq::TYPE.get(eqe::EVENT_DATA.of(&event.entry))), (FATAL, 1));
}

#[test]
fn the_health_buffer_shows_a_syndrome_until_a_reset() {
    let driver = nic();
    let place = initial_seg::HEALTH_BUFFER.byte_offset() + health_buffer::SYND.byte_offset();
    add_rule(&driver, "effect=health syndrome=0x10");
    assert_eq!(driver.read_bar(place as u64), [0x10]);
    driver.reset();
    assert_eq!(driver.read_bar(place as u64), [0]);
}

#[test]
fn a_vanished_function_reads_all_ones_until_its_rule_goes() {
    let driver = nic();
    let (network, version) = (driver.network(), driver.read_bar::<4>(0));
    let rule = add_rule(&driver, "effect=vanish");
    network.run_for(Duration::from_secs(1));
    assert_eq!(driver.read_bar(0), [0xff; 4]);
    network.engine().remove_fault(network.now(), rule).unwrap();
    assert_eq!(driver.read_bar(0), version);
    assert_eq!(network.engine().crashes(), [""; 0]);
}
