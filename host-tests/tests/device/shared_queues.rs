//! The kinds of shared receive queue, and their event.

use mlx5_driver::layout::{eqe, eqe_qp_srq, rmpc, wq};
use mlx5_driver::{Driver, Endpoint, Kind, Link, Network, Refused, Srq, Work};

const CYCLIC: u8 = 1;

/// One that sends to itself, through a queue with this context.
fn endpoint(driver: &Driver, change: impl FnOnce(&mut [u8])) -> (Endpoint, Srq) {
    let (cq, srq) = (driver.create_cq(8), driver.try_create_srq(change).unwrap());
    let qp = driver.create_qp(Kind::Reliable, &cq, 8, Some(&srq));
    qp.connect(driver, qp.number, Link::default());
    (Endpoint { driver: driver.clone(), cq, qp, region: driver.register(4096) }, srq)
}

/// Returns the counter of the entry that took it.
fn send(end: &mut Endpoint, message: &[u8]) -> u16 {
    end.region.write(0, message);
    end.qp.send(Work::send(end.region.piece(0, message.len())).signalled(false));
    let done = end.wait();
    assert_eq!((done.is_receive, done.syndrome), (true, 0));
    done.counter
}

#[test]
fn a_cyclic_queue_takes_its_entries_in_order_whatever_their_links_say() {
    let (mut end, mut srq) = endpoint(&Network::new().add_nic(0), |context| {
        wq::WQ_TYPE.set(rmpc::WQ.of_mut(context), CYCLIC);
    });
    for turn in 0..100 {
        let place = 100 + usize::from(turn);
        srq.post([0; 16], end.region.piece(place, 1));
        assert_eq!(send(&mut end, &[turn + 1]), u16::from(turn));
        assert_eq!(end.region.read(place, 1), [turn + 1]);
    }
}

#[test]
fn a_basic_cyclic_queue_has_no_links() {
    let (mut end, mut srq) = endpoint(&Network::new().add_nic(0), |context| {
        rmpc::BASIC_CYCLIC_RCV_WQE.set(context, true);
        wq::WQ_TYPE.set(rmpc::WQ.of_mut(context), CYCLIC);
    });
    let piece = end.region.piece(100, 1);
    let first = [&1u32.to_be_bytes()[..], &piece.key.to_be_bytes(), &piece.address.to_be_bytes()];
    srq.post(first.concat().try_into().unwrap(), end.region.piece(102, 1));
    send(&mut end, &[7, 8]);
    assert_eq!(end.region.read(100, 3), [7, 0, 8]);
}

#[test]
fn striding_queues_are_refused() {
    let driver = Network::new().add_nic(0);
    for kind in [2, 3] {
        let made = driver.try_create_srq(|it| wq::WQ_TYPE.set(rmpc::WQ.of_mut(it), kind));
        assert_eq!(made.err(), Some(Refused(3)));
    }
}

#[test]
fn the_limit_event_has_the_type_that_devx_subscribes_to() {
    const RECEIVE_QUEUE: u8 = 1;
    let driver = Network::new().add_nic(0);
    let (mut end, mut srq) = endpoint(&driver, |it| wq::LWM.set(rmpc::WQ.of_mut(it), 1));
    srq.receive(end.region.piece(100, 1));
    send(&mut end, &[1]);
    let event = driver.event().unwrap();
    let kind = eqe_qp_srq::TYPE.get(eqe::EVENT_DATA.of(&event.entry));
    assert_eq!((event.kind, kind, event.queue), (0x14, RECEIVE_QUEUE, srq.number));
}
