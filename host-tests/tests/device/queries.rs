//! A query gives the context that the object was made with, as changed since.

use mlx5_driver::layout::*;
use mlx5_driver::opcode::*;
use mlx5_driver::{Driver, Endpoint, Link, Network, Work};

const QUERY_CQ: u16 = 0x402;
const QUERY_DCT: u16 = 0x713;
const ALLOC_TRANSPORT_DOMAIN: u16 = 0x816;
const MODIFY_TIR: u16 = 0x901;
const QUERY_TIR: u16 = 0x903;
const QUERY_SQ: u16 = 0x907;
const QUERY_RQ: u16 = 0x90b;
const QUERY_RMP: u16 = 0x90f;
const CREATE_TIS: u16 = 0x912;
const MODIFY_TIS: u16 = 0x913;
const QUERY_TIS: u16 = 0x915;
const QUERY_RQT: u16 = 0x919;
const QUERY_FLOW_TABLE: u16 = 0x932;
const QUERY_FLOW_GROUP: u16 = 0x935;
const QUERY_FLOW_TABLE_ENTRY: u16 = 0x937;

fn query(driver: &Driver, opcode: u16, number: u32) -> Vec<u8> {
    driver.about(opcode, number, 0x200).unwrap()
}

#[test]
fn rdma_objects() {
    let driver = Network::new().add_nic(0);
    let (cq, mut srq) = (driver.create_cq(4), driver.create_srq());
    let answer = query(&driver, QUERY_CQ, cq.number);
    assert_ne!(cqc::DBR_ADDR.get(query_cq_out::CQ_CONTEXT.of(&answer)), 0);

    srq.receive(driver.register(4096).piece(0, 8));
    let answer = query(&driver, QUERY_RMP, srq.number);
    let ring = rmpc::WQ.of(query_rmp_out::RMP_CONTEXT.of(&answer));
    assert_eq!((wq::PD.get(ring), wq::LOG_WQ_SZ.get(ring)), (driver.pd(), 6));
    assert_eq!((wq::SW_COUNTER.get(ring), wq::HW_COUNTER.get(ring)), (1, 0));

    let mut given = [0; dctc::SIZE];
    dctc::PD.set(&mut given, driver.pd());
    dctc::CQN.set(&mut given, cq.number);
    dctc::SRQN_XRQN.set(&mut given, srq.number);
    dctc::MTU.set(&mut given, 3);
    dctc::PORT.set(&mut given, 1);
    let dct = driver.make(CREATE_DCT, create_dct_in::SIZE, |input| {
        *create_dct_in::DCT_CONTEXT_ENTRY.of_mut(input) = given;
    });
    assert_eq!(*query_dct_out::DCT_CONTEXT_ENTRY.of(&query(&driver, QUERY_DCT, dct)), given);
}

#[test]
fn a_queue_pair_tells_how_far_its_rings_are() {
    let driver = Network::new().add_nic(0);
    let (mut here, mut there) = Endpoint::pair(&driver, &driver, Link::default());
    there.qp.receive(there.region.piece(0, 8));
    here.execute(Work::send(here.region.piece(0, 8)));
    there.qp.receive(there.region.piece(0, 8));
    let (sender, receiver) = (&here.qp.context(), &there.qp.context());
    assert_eq!(qpc::HW_SQ_WQEBB_COUNTER.get(sender), 1);
    assert_eq!((qpc::HW_RQ_COUNTER.get(receiver), qpc::SW_RQ_COUNTER.get(receiver)), (1, 2));
}

#[test]
fn a_tis() {
    let driver = Network::new().add_nic(0);
    let domain = driver.allocate(ALLOC_TRANSPORT_DOMAIN);
    let tis = driver.make(CREATE_TIS, create_tis_in::SIZE, |input| {
        tisc::TRANSPORT_DOMAIN.set(create_tis_in::CTX.of_mut(input), domain);
    });
    driver.make(MODIFY_TIS, modify_tis_in::SIZE, |input| {
        object::NUMBER.set(input, tis);
        modify_tis_bitmask::PRIO.set(modify_tis_in::BITMASK.of_mut(input), true);
        tisc::PRIO.set(modify_tis_in::CTX.of_mut(input), 6);
    });
    let answer = query(&driver, QUERY_TIS, tis);
    let context = query_tis_out::TIS_CONTEXT.of(&answer);
    assert_eq!((tisc::TRANSPORT_DOMAIN.get(context), tisc::PRIO.get(context)), (domain, 6));
}

#[test]
fn the_way_of_a_frame_can_be_followed_from_its_table_to_its_cq() {
    const FIRST: u32 = 1;
    let driver = Network::new().add_nic(0);
    let cq = driver.create_cq(4);
    let sq = driver.create_ethernet_queues(&cq).number;
    let answer = query(&driver, QUERY_SQ, sq);
    assert_eq!(wq::PD.get(sqc::WQ.of(query_sq_out::SQ_CONTEXT.of(&answer))), driver.pd());

    let in_table = |opcode, table, group| {
        let mut input = [0; flow_table_in::SIZE];
        flow_table_in::TABLE_ID.set(&mut input, table);
        destroy_flow_group_in::GROUP_ID.set(&mut input, group);
        driver.try_command(opcode, &input, 0x400).unwrap()
    };
    let answer = in_table(QUERY_FLOW_TABLE_ENTRY, FIRST, 0);
    let entry = query_fte_out::FLOW_CONTEXT.onwards(&answer);
    assert_eq!(flow_context::DESTINATION_LIST_SIZE.get(entry), 1);
    let tir = dest_format_struct::DESTINATION_ID.get(flow_context::DESTINATION.onwards(entry));

    driver.make(MODIFY_TIR, modify_tir_in::SIZE, |input| {
        object::NUMBER.set(input, tir);
        modify_tir_bitmask::SELF_LB_EN.set(modify_tir_in::BITMASK.of_mut(input), true);
        tirc::SELF_LB_UNICAST.set(modify_tir_in::CTX.of_mut(input), true);
    });
    let answer = query(&driver, QUERY_TIR, tir);
    let context = query_tir_out::TIR_CONTEXT.of(&answer);
    assert_eq!((tirc::RX_HASH_FN.get(context), tirc::SELF_LB_UNICAST.get(context)), (2, true));

    let answer = query(&driver, QUERY_RQT, tirc::INDIRECT_TABLE.get(context));
    let context = query_rqt_out::RQT_CONTEXT.onwards(&answer);
    assert_eq!((rqtc::RQT_MAX_SIZE.get(context), rqtc::RQT_ACTUAL_SIZE.get(context)), (1, 1));

    let answer = query(&driver, QUERY_RQ, rq_num::RQ_NUM.get(rqtc::RQ_NUM.onwards(context)));
    let context = query_rq_out::RQ_CONTEXT.of(&answer);
    assert_eq!((rqc::CQN.get(context), wq::WQ_TYPE.get(rqc::WQ.of(context))), (cq.number, 1));

    let table = driver.make(CREATE_FLOW_TABLE, create_flow_table_in::SIZE, |input| {
        flow_table_context::LOG_SIZE.set(create_flow_table_in::FLOW_TABLE_CONTEXT.of_mut(input), 3);
    });
    let answer = in_table(QUERY_FLOW_TABLE, table, 0);
    let context = query_flow_table_out::FLOW_TABLE_CONTEXT.of(&answer);
    assert_eq!(flow_table_context::LOG_SIZE.get(context), 3);

    let group = driver.make(CREATE_FLOW_GROUP, create_flow_group_in::SIZE, |input| {
        flow_table_in::TABLE_ID.set(input, table);
        create_flow_group_in::END_FLOW_INDEX.set(input, 5);
        create_flow_group_in::MATCH_CRITERIA_ENABLE.set(input, 1);
        create_flow_group_in::MATCH_CRITERIA.of_mut(input)[0] = 0xff;
    });
    let answer = in_table(QUERY_FLOW_GROUP, table, group);
    assert_eq!(create_flow_group_in::END_FLOW_INDEX.get(&answer), 5);
    assert_eq!(create_flow_group_in::MATCH_CRITERIA.of(&answer)[0], 0xff);
}
