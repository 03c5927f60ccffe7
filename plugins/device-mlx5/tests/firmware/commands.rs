//! Commands, and the status of each kind of refusal.

use mlx5_layout::{cmd_hca_cap, command_in, create_cq_in, query_hca_cap_out};
use wasmnic_plugin::device::diagnostics::Rule;

use crate::driver::{Driver, about, word};
use crate::linux::{event, op, stat};

#[test]
fn each_kind_of_bad_command_has_its_status() {
    let mut driver = Driver::new();
    assert_eq!(driver.run(op::NOP, &[0; 16]), Ok(()));
    assert_eq!(driver.run(op::CREATE_LAG, &[0; 16]), Err(stat::BAD_OP_ERR));
    assert_eq!(driver.run(op::CREATE_CQ, &[0; 16]), Err(stat::BAD_INP_LEN_ERR));
    assert_eq!(driver.run_on(op::QUERY_QP, 0x10), Err(stat::BAD_OUTP_LEN_ERR));
    assert_eq!(driver.run(op::CREATE_CQ, &[0; create_cq_in::SIZE]), Err(stat::BAD_INP_LEN_ERR));
    assert_eq!(driver.run_on(op::NOP, 1), Err(stat::BAD_PARAM_ERR), "a reserved bit is set");
    assert_eq!(driver.broken_rules(), []);
}

#[test]
fn the_checker_hears_of_a_refusal_that_shows_a_drivers_mistake() {
    let mut driver = Driver::new();
    assert_eq!(driver.run(op::INIT_HCA, &[0; 16]), Err(stat::BAD_SYS_STATE_ERR));
    assert_eq!(driver.run_on(op::DEALLOC_PD, 0x999), Err(stat::BAD_RES_ERR));
    assert_eq!(driver.broken_rules(), [Rule::IllegalState, Rule::UnknownObject]);
}

#[test]
fn a_limit_of_the_config_is_advertised_and_enforced() {
    let mut driver = Driver::with(&[("max_pds", "8")]);
    let answer = driver.query(op::QUERY_HCA_CAP, &[0; 16], query_hca_cap_out::SIZE).unwrap();
    assert_eq!(cmd_hca_cap::LOG_MAX_PD.get(query_hca_cap_out::CAPABILITY.of(&answer)), 3);
    let others = [(); 7].map(|()| driver.create(op::ALLOC_PD, &[0; 16]).unwrap());
    assert_eq!(driver.create(op::ALLOC_PD, &[0; 16]), Err(stat::LIM_ERR));
    driver.run_on(op::DEALLOC_PD, others[2]).unwrap();
    assert_eq!(driver.create(op::ALLOC_PD, &[0; 16]), Ok(others[2]));
}

#[test]
fn an_answer_raises_an_event_with_the_bit_of_its_slot() {
    let mut driver = Driver::new();
    let mut eq = driver.eq(2, &[event::CMD]);
    assert_eq!(driver.poll(&mut eq).len(), 0, "the driver polls for the command that makes the EQ");
    driver.fill_slot(5, op::NOP, &[0; 16], 16);
    driver.ring_slots(1 << 5);
    let entries = driver.poll(&mut eq);
    assert_eq!((entries.len(), entries[0][1], word(&entries[0], 32)), (1, event::CMD, 1 << 5));
}

#[test]
fn a_user_context_cannot_see_anothers_objects() {
    let mut driver = Driver::new();
    let [owner, other] = [(); 2].map(|()| driver.create(op::CREATE_UCTX, &[0; 16]).unwrap() as u16);
    let from = |uid, number| {
        let mut input = about(number, 16);
        command_in::UID.set(&mut input, uid);
        input
    };
    let pd = driver.create(op::ALLOC_PD, &from(owner, 0)).unwrap();
    assert_eq!(driver.run(op::DEALLOC_PD, &from(other, pd)), Err(stat::BAD_RES_ERR));
    assert_eq!(driver.run(op::DEALLOC_PD, &from(owner, driver.pd)), Err(stat::BAD_RES_ERR));
    assert_eq!(driver.run(op::DEALLOC_PD, &from(owner, pd)), Ok(()));
}
