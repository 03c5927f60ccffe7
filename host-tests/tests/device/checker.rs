//! Each rule of the driver checker, broken on purpose.

use mlx5_driver::layout::command_out;
use mlx5_driver::opcode::*;
use mlx5_driver::{Driver, Endpoint, Kind, Link, Network, Work};

/// Runs a driver's mistake, and checks the first report.
#[track_caller]
fn expect_report(rule: &str, words: &str, mistake: impl FnOnce(&Driver, &mut Endpoint, &Endpoint)) {
    let network = Network::new();
    let driver = network.add_nic(0);
    let (mut here, there) = Endpoint::pair(&driver, &driver, Link::default());
    assert_eq!(here.execute(Work::write(here.region.piece(0, 8), there.region.piece(0, 8))), 0);
    assert_eq!(network.engine().findings(), []);
    mistake(&driver, &mut here, &there);
    network.settle();
    let report = network.engine().findings().first().expect("there is no report").to_string();
    assert!(report.contains(&format!("rule={rule} ")) && report.contains(words), "{report}");
}

#[test]
fn dma_to_an_unmapped_address() {
    expect_report(
        "unmapped-dma",
        "QP 0x10: DMA to unmapped address 0x7000000000",
        |driver, here, there| {
            let key =
                driver.create_key(&driver.key_context(0, 8, 12), &(0x70u128 << 96).to_be_bytes());
            let nowhere = mlx5_driver::Piece { key: key.unwrap(), address: 0, length: 8 };
            here.qp.send(Work::write(nowhere, there.region.piece(0, 8)));
        },
    );
}

#[test]
fn use_of_a_destroyed_object() {
    expect_report("unknown-object", "doorbell rang for QP 0x10", |driver, here, _| {
        driver.about(DESTROY_QP, here.qp.number, command_out::SIZE).unwrap();
        here.qp.ring();
    });
}

#[test]
fn use_of_an_object_that_was_never_created() {
    expect_report("unknown-object", "DESTROY_CQ: CQ 0x63 does not exist", |driver, _, _| {
        driver.about(DESTROY_CQ, 99, command_out::SIZE).unwrap_err();
    });
}

#[test]
fn destroying_an_object_in_use() {
    expect_report("object-in-use", "DESTROY_CQ: CQ 0x1 is still in use", |driver, here, _| {
        driver.about(DESTROY_CQ, here.cq.number, command_out::SIZE).unwrap_err();
    });
}

#[test]
fn an_illegal_change_of_state() {
    expect_report("illegal-state", "RTR2RTS_QP: QP 0x12 is in", |driver, here, _| {
        let fresh = driver.create_qp(Kind::Reliable, &here.cq, 4, None);
        let input = fresh.modification(driver, 0, Link::default());
        driver.try_command(RTR2RTS_QP, &input, command_out::SIZE).unwrap_err();
    });
}

#[test]
fn overrunning_a_send_ring() {
    expect_report("queue-overrun", "QP 0x10: more entries are posted", |_, here, there| {
        (0..257).for_each(|_| {
            _ = here.qp.post(Work::write(here.region.piece(0, 8), there.region.piece(0, 8)))
        });
        here.qp.ring();
    });
}

#[test]
fn overrunning_a_completion_queue() {
    expect_report("queue-overrun", "CQ 0x1 is full", |driver, here, there| {
        for _ in 0..1025 {
            here.qp.send(Work::write(here.region.piece(0, 8), there.region.piece(0, 8)));
            driver.network().settle();
        }
    });
}

#[test]
fn a_malformed_work_request() {
    expect_report("malformed-request", "of QP 0x10: unknown opcode 0x7f", |_, here, _| {
        here.qp.send(Work::new(0x7f));
    });
}

#[test]
fn objects_leaked_at_teardown() {
    expect_report("leaked-objects", "2 CQ, 2 QP", |driver, _, _| {
        driver.command(TEARDOWN_HCA, &[0; 16])
    });
}
