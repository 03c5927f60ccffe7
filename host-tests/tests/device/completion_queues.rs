//! What a CQ's context asks of its entries and events.

use std::time::Duration;

use mlx5_driver::layout::{cqc, cqe64};
use mlx5_driver::{Driver, Endpoint, Kind, Link, Network, Refused, Work};

const PERIOD: Duration = Duration::from_micros(100);

/// One whose queue pair talks to itself.
fn endpoint(driver: &Driver, change: impl Fn(&mut [u8])) -> Endpoint {
    let cq = driver.try_create_cq(4, change).unwrap();
    let qp = driver.create_qp(Kind::Reliable, &cq, 8, None);
    qp.connect(driver, qp.number, Link::default());
    Endpoint { driver: driver.clone(), cq, qp, region: driver.register(4096) }
}

fn write(end: &mut Endpoint, times: usize) {
    for _ in 0..times {
        end.qp.send(Work::write(end.region.piece(0, 8), end.region.piece(8, 8)));
        end.driver.network().settle();
    }
}

#[test]
fn an_event_waits_for_the_period_unless_a_count_other_than_0_is_reached() {
    let network = Network::new();
    let driver = network.add_nic(0);
    for (count, writes, wait) in [(0, 5, PERIOD), (3, 2, PERIOD), (3, 3, Duration::ZERO)] {
        let mut end = endpoint(&driver, |context| {
            cqc::CQ_PERIOD.set(context, PERIOD.as_micros() as u16);
            cqc::CQ_MAX_COUNT.set(context, count);
        });
        end.cq.arm();
        write(&mut end, writes);
        let start = network.now();
        network.run_until(2 * PERIOD, || driver.event().filter(|it| it.kind == 0)).unwrap();
        assert_eq!(network.now() - start, wait, "{writes} entries with a count of {count}");
    }
}

#[test]
fn a_collapsed_cq_has_its_latest_entry_first_and_never_fills() {
    let mut end = endpoint(&Network::new().add_nic(0), |context| cqc::CC.set(context, true));
    let untouched = end.cq.entry(1);
    write(&mut end, 40);
    assert_eq!((cqe64::WQE_COUNTER.get(&end.cq.entry(0)), end.cq.entry(1)), (39, untouched));
}

#[test]
fn a_cq_that_allows_compression_gets_plain_entries() {
    let driver = Network::new().add_nic(0);
    let mut end = endpoint(&driver, |context| cqc::CQE_COMP_EN.set(context, true));
    write(&mut end, 3);
    assert_eq!([(); 3].map(|()| end.wait().counter), [0, 1, 2]);

    let enhanced = driver.try_create_cq(4, |context| {
        cqc::CQE_COMP_EN.set(context, true);
        cqc::CQE_COMPRESSION_LAYOUT.set(context, 1);
    });
    assert_eq!(enhanced.err(), Some(Refused(3)));
}

#[test]
fn an_arm_behind_the_producer_fires_unless_nothing_has_moved_since_the_last_event() {
    let driver = Network::new().add_nic(0);
    let mut end = endpoint(&driver, |_| {});
    let fires = |end: &Endpoint| {
        end.cq.arm();
        driver.event().is_some()
    };
    for _ in 0..3 {
        write(&mut end, 2);
        assert_eq!([fires(&end), fires(&end)], [true, false]);
        end.wait();
        assert!(fires(&end));
        end.wait();
    }
}
