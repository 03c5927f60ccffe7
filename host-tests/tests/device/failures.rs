//! Error completions, flushes and events.

use std::time::Duration;

use mlx5_driver::layout::{qpc, query_q_counter_out as counters};
use mlx5_driver::{Endpoint, Kind, Link, Network, Piece, Work, syndrome};

const ACCESS_VIOLATION: u8 = 0x11;
const LAST_WQE: u8 = 0x13;

fn pair(link: Link) -> (Endpoint, Endpoint) {
    let network = Network::new();
    Endpoint::pair(&network.add_nic(0), &network.add_nic(1), link)
}

#[test]
fn work_posted_to_a_failed_queue_pair_is_flushed_receives_too() {
    let (mut here, _there) = pair(Link::default());
    let buffer = here.region.piece(0, 8);
    here.qp.receive(buffer);
    here.qp.fail();
    assert_eq!(here.wait().syndrome, syndrome::FLUSHED);

    here.driver.network().run_for(Duration::from_secs(5));
    assert_eq!(here.execute(Work::send(buffer).signalled(false)), syndrome::FLUSHED);
    here.qp.receive(buffer);
    let late = here.wait();
    assert_eq!((late.is_receive, late.counter, late.syndrome), (true, 1, syndrome::FLUSHED));
}

#[test]
fn a_queue_pair_on_an_srq_raises_the_last_wqe_event_when_it_fails() {
    let network = Network::new();
    let driver = network.add_nic(0);
    let (cq, mut srq) = (driver.create_cq(4), driver.create_srq());
    let qp = driver.create_qp(Kind::Reliable, &cq, 4, Some(&srq));
    qp.connect(&driver, qp.number, Link::default());
    srq.receive(driver.register(4096).piece(0, 8));
    qp.fail();
    network.settle();
    assert_eq!(driver.event().map(|event| (event.kind, event.queue)), Some((LAST_WQE, qp.number)));
    assert_eq!(cq.poll(), None, "the SRQ's entries are not the queue pair's to flush");
}

#[test]
fn a_write_past_its_key_fails_both_ends_and_changes_nothing() {
    let (mut here, there) = pair(Link::default());
    here.region.write(0, &[7; 8192]);
    let overhanging = there.region.piece(Endpoint::REGION_SIZE - 4096, 8192);
    let status = here.execute(Work::write(here.region.piece(0, 8192), overhanging));
    assert_eq!(status, syndrome::REMOTE_ACCESS);
    assert_eq!(there.region.read(Endpoint::REGION_SIZE - 4096, 4096), [0; 4096]);
    assert_eq!(there.driver.event().map(|event| event.kind), Some(ACCESS_VIOLATION));
}

#[test]
fn a_wrong_local_key_fails_in_order_and_flushes_what_follows() {
    let (mut here, there) = pair(Link::default());
    let (good, target) = (here.region.piece(0, 8), there.region.piece(0, 8));
    for source in [good, Piece { key: good.key + 1, ..good }, good] {
        here.qp.post(Work::write(source, target));
    }
    here.qp.ring();
    let statuses = [(); 3].map(|()| here.wait().syndrome);
    assert_eq!(statuses, [0, syndrome::LOCAL_PROTECTION, syndrome::FLUSHED]);
}

#[test]
fn a_send_too_long_for_its_buffer_fails_both_ends() {
    let (mut here, mut there) = pair(Link::default());
    there.qp.receive(there.region.piece(0, 8));
    let status = here.execute(Work::send(here.region.piece(0, 9)));
    assert_eq!(status, syndrome::REMOTE_INVALID_REQUEST);
    assert_eq!(there.wait().syndrome, syndrome::LOCAL_LENGTH);
}

#[test]
fn a_send_waits_for_a_late_buffer_as_often_as_it_may() {
    let (mut here, mut there) = pair(Link::default());
    here.qp.send(Work::send(here.region.piece(0, 8)));
    here.driver.network().run_for(Duration::from_millis(50));
    there.qp.receive(there.region.piece(0, 8));
    assert_eq!(here.wait().syndrome, 0);

    let (mut here, _there) = pair(Link { rnr_retries: 2, ..Link::default() });
    assert_eq!(here.execute(Work::send(here.region.piece(0, 8))), syndrome::RNR_RETRIES_EXCEEDED);
    assert_eq!(counters::RNR_NAK_RETRY_ERR.get(&here.driver.counters()), 3);
}

#[test]
fn a_silent_peer_uses_up_the_retries() {
    let (mut here, there) = pair(Link { retries: 3, ..Link::default() });
    there.qp.fail();
    let status = here.execute(Work::write(here.region.piece(0, 8), there.region.piece(0, 8)));
    assert_eq!(status, syndrome::RETRIES_EXCEEDED);
    assert_eq!(counters::LOCAL_ACK_TIMEOUT_ERR.get(&here.driver.counters()), 4);
}

#[test]
fn an_operation_that_the_queue_pair_does_not_allow_is_an_invalid_request() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    for work in [Work::write, Work::read, |result, at| Work::fetch_add(result, at, 1)] {
        let (mut here, there) =
            Endpoint::pair_with(Kind::Reliable, [&a, &b], Link::default(), |_, it| {
                qpc::RWE.set(it, false);
                qpc::RRE.set(it, false);
                qpc::RAE.set(it, false);
            });
        let status = here.execute(work(here.region.piece(0, 8), there.region.piece(0, 8)));
        assert_eq!(status, syndrome::REMOTE_INVALID_REQUEST);
    }
}

#[test]
fn a_bad_key_in_a_message_that_takes_a_receive_entry_fails_that_entry() {
    const WRITE_WITH_IMMEDIATE: u8 = 0x09;
    const SEND_WITH_INVALIDATE: u8 = 0x01;
    for opcode in [WRITE_WITH_IMMEDIATE, SEND_WITH_INVALIDATE] {
        let (mut here, mut there) = pair(Link::default());
        (0..2).for_each(|_| there.qp.receive(there.region.piece(0, 8)));
        let mut work = Work::new(opcode).immediate(0x7777_0000);
        if opcode == WRITE_WITH_IMMEDIATE {
            work = work.remote(Piece { key: 0x7777_0000, ..there.region.piece(0, 8) });
        }
        assert_eq!(here.execute(work.data(here.region.piece(0, 8))), syndrome::REMOTE_ACCESS);
        assert_eq!(
            [(); 2].map(|()| there.wait().syndrome),
            [syndrome::LOCAL_ACCESS, syndrome::FLUSHED]
        );
        assert_eq!(there.driver.event(), None);
    }
}

#[test]
fn a_message_over_the_advertised_size_fails_before_it_starts() {
    let (mut here, there) = pair(Link::default());
    let too_long = here.region.piece(0, (1 << 30) + 1);
    assert_eq!(
        here.execute(Work::write(too_long, there.region.piece(0, 8))),
        syndrome::LOCAL_LENGTH
    );
}

#[test]
fn failures_have_the_vendor_codes_that_people_search_for() {
    let (mut here, there) = pair(Link { retries: 0, ..Link::default() });
    there.qp.fail();
    (0..2).for_each(|_| _ = here.qp.send(Work::send(here.region.piece(0, 8))));
    assert_eq!([(); 2].map(|()| here.wait().vendor_code), [129, 249]);
}
