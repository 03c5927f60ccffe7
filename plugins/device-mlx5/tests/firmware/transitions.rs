//! A queue pair's states, and what each transition tells the emulator.

use mlx5_layout::{ads, qpc, query_qp_out};
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::keys::Access;
use wasmnic_plugin::device::queue_pairs::Path;
use wasmnic_plugin::device::queue_pairs::Settings;
use wasmnic_plugin::device::{Device, Event};
use wasmnic_plugin::types::{Progress, QpState};

use crate::driver::{Driver, Qp, about};
use crate::linux::{op, opcode, optpar, qp_state, stat};

fn settings(driver: &Driver, qp: &Qp) -> Settings {
    driver.host.qps[&qp.number].settings.unwrap()
}

#[test]
fn each_transition_brings_its_own_fields() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.qp(0, &cq);
    driver.transition(op::RST2INIT_QP, &qp, 0, |it| qpc::RRE.set(it, true)).unwrap();
    let receiving = |context: &mut [u8]| {
        // `IB_MTU_2048`.
        qpc::MTU.set(context, 4);
        qpc::REMOTE_QPN.set(context, 0x77);
        qpc::NEXT_RCV_PSN.set(context, 100);
        ads::RMAC.set(qpc::PRIMARY_ADDRESS_PATH.of_mut(context), 0x0200_0000_0002);
    };
    driver.transition(op::INIT2RTR_QP, &qp, 0, receiving).unwrap();
    let sending = |context: &mut [u8]| {
        qpc::NEXT_SEND_PSN.set(context, 200);
        qpc::LOG_SRA_MAX.set(context, 2);
    };
    driver.transition(op::RTR2RTS_QP, &qp, 0, sending).unwrap();

    let Settings { access, connection: it, path, .. } = settings(&driver, &qp);
    assert_eq!(driver.host.qps[&qp.number].state, QpState::ReadyToSend);
    assert_eq!(access, Access::REMOTE_READ);
    assert_eq!((it.mtu, it.remote_qp, it.initiator_depth), (2048, 0x77, 4));
    assert_eq!((it.receive_psn, it.send_psn), (100, 200));
    assert!(matches!(path, Some(Path::Roce(path)) if path.destination_mac == 0x0200_0000_0002));
}

#[test]
fn an_optional_field_changes_only_with_its_bit() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.connected(&cq);
    for (mask, access) in [(0, Access::empty()), (optpar::RWE, Access::REMOTE_WRITE)] {
        driver.transition(op::RTS2RTS_QP, &qp, mask, |it| qpc::RWE.set(it, true)).unwrap();
        assert_eq!(settings(&driver, &qp).access, access);
    }
}

#[test]
fn a_refused_transition_changes_nothing() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.qp(0, &cq);
    assert_eq!(driver.transition(op::RTR2RTS_QP, &qp, 0, |_| {}), Err(stat::BAD_QP_STATE_ERR));
    assert_eq!(driver.broken_rules(), [Rule::IllegalState]);
    driver.transition(op::RST2INIT_QP, &qp, 0, |_| {}).unwrap();
    let without_mtu = driver.transition(op::INIT2RTR_QP, &qp, 0, |it| qpc::REMOTE_QPN.set(it, 9));
    assert_eq!(without_mtu, Err(stat::BAD_PARAM_ERR));

    let answer = driver.query(op::QUERY_QP, &about(qp.number, 16), query_qp_out::SIZE).unwrap();
    let context = query_qp_out::QPC.of(&answer);
    assert_eq!((qpc::STATE.get(context), qpc::REMOTE_QPN.get(context)), (qp_state::INIT, 0));
}

#[test]
fn a_failure_just_before_a_transition_is_not_the_drivers_mistake() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.connected(&cq);
    driver.host.qps.get_mut(&qp.number).unwrap().state = QpState::Error;
    assert_eq!(driver.transition(op::RTS2RTS_QP, &qp, 0, |_| {}), Err(stat::BAD_QP_STATE_ERR));
    assert_eq!(driver.broken_rules(), []);
}

#[test]
fn a_query_waits_for_the_transports_sequence_numbers() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let qp = driver.connected(&cq);
    for state in [qp_state::RTS, qp_state::ERR] {
        assert_eq!(driver.submit(op::QUERY_QP, &about(qp.number, 16), query_qp_out::SIZE), None);
        let progress = Progress { send_psn: 7, receive_psn: 9 };
        driver.device.notify(&mut driver.host, Event::Progress((qp.number, progress)));
        let answer = driver.answer(0).unwrap().unwrap();
        let context = query_qp_out::QPC.of(&answer);
        assert_eq!(qpc::STATE.get(context), state);
        assert_eq!((qpc::NEXT_SEND_PSN.get(context), qpc::NEXT_RCV_PSN.get(context)), (7, 9));
        driver.run_on(op::TO_ERR_QP, qp.number).unwrap();
    }
}

#[test]
fn after_a_reset_the_send_ring_starts_again() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let mut qp = driver.connected(&cq);
    for _ in 0..2 {
        driver.post(&mut qp, opcode::NOP, 0, 0, &[]);
        assert_eq!(driver.fetch(&qp).requests.len(), 1);
        driver.run_on(op::TO_RST_QP, qp.number).unwrap();
        qp.posted = 0;
    }
}
