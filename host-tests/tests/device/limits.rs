//! Limits of the devices: all up to one fits in the plugin's memory and time, and one more is
//! refused.

use mlx5_driver::efa::{Efa, Endpoint, create_cq, create_qp, layout as efa};
use mlx5_driver::hns::layout::mailbox_opcode::{CREATE_CQC, CREATE_MPT, CREATE_SRQ};
use mlx5_driver::hns::layout::{mpt, srqc};
use mlx5_driver::hns::{Hns, HnsQp};
use mlx5_driver::layout::*;
use mlx5_driver::opcode::*;
use mlx5_driver::{Driver, Eswitch, Kind, Network, Refused, subnet};
use wasmnic_spec::cm::mad;
use wasmnic_spec::management::{attribute, class};

const LIMIT_EXCEEDED: Refused = Refused(8);
const BAD_PARAMETER: Refused = Refused(3);
const ADD_VXLAN_UDP_DPORT: u16 = 0x827;
const CREATE_SCHEDULING_ELEMENT: u16 = 0x782;
const CREATE_UCTX: u16 = 0xa04;
const FDB: u8 = 4;

/// `taken` is how many the driver or the device has for itself.
#[track_caller]
fn expect_room<T, E: PartialEq + std::fmt::Debug>(
    (limit, taken): (u32, u32),
    refusal: E,
    mut make: impl FnMut(u32) -> Result<T, E>,
) {
    let first_refusal = (0..=limit).find_map(|nth| Some((nth, make(nth).err()?)));
    assert_eq!(first_refusal, Some((limit - taken, refusal)));
}

fn command(size: usize, fill: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut input = vec![0; size];
    fill(&mut input);
    input
}

fn rewrite(manager: &Driver, actions: u8) -> Result<u32, Refused> {
    use alloc_modify_header_context_in::*;
    let input = command(SIZE + usize::from(actions) * set_action_in::SIZE, |input| {
        TABLE_TYPE.set(input, FDB);
        NUM_OF_ACTIONS.set(input, actions);
        for action in input[SIZE..].chunks_mut(set_action_in::SIZE) {
            set_action_in::ACTION_TYPE.set(action, 1);
            set_action_in::FIELD.set(action, 1);
        }
    });
    manager.try_create(ALLOC_MODIFY_HEADER_CONTEXT, &input)
}

fn reformat(manager: &Driver, bytes: u16) -> Result<u32, Refused> {
    use alloc_packet_reformat_context_in::*;
    let input = command(SIZE + 256, |input| {
        REFORMAT_TYPE.set(input, 2);
        REFORMAT_DATA_SIZE.set(input, bytes);
    });
    manager.try_create(ALLOC_PACKET_REFORMAT_CONTEXT, &input)
}

#[test]
fn of_steering() {
    let network = Network::new();
    let eswitch = Eswitch::new(&network, 32);
    let manager = &eswitch.manager;
    assert!(rewrite(manager, 33).is_err() && reformat(manager, 129).is_err());
    expect_room((4096, 0), LIMIT_EXCEEDED, |_| rewrite(manager, 32));
    expect_room((4096, 0), LIMIT_EXCEEDED, |_| reformat(manager, 128));
    expect_room((16, 0), LIMIT_EXCEEDED, |nth| {
        let port = |it: &mut [u8]| add_vxlan_udp_dport_in::VXLAN_UDP_PORT.set(it, 1 + nth as u16);
        manager.try_create(ADD_VXLAN_UDP_DPORT, &command(add_vxlan_udp_dport_in::SIZE, port))
    });
    let block = command(alloc_flow_counter_in::SIZE, |input| {
        alloc_flow_counter_in::FLOW_COUNTER_BULK.set(input, 4);
    });
    expect_room((64, 0), LIMIT_EXCEEDED, |_| manager.try_create(ALLOC_FLOW_COUNTER, &block));
    let rule = |nth| manager.try_create(SET_FLOW_TABLE_ENTRY, &eswitch.rule(nth, nth, 0));
    assert_eq!((0..=1 << 17).position(|nth| rule(nth).is_err()), Some(1 << 17));
    assert_eq!(network.engine().crashes(), [""; 0]);
}

#[test]
fn of_offloads_and_devx() {
    let network = Network::new();
    let driver = network.add_nic(0);
    let secret = command(create_encryption_key_in::SIZE, |input| {
        command_in::OP_MOD.set(input, 0xc);
        create_encryption_key_in::KEY_PURPOSE.set(input, 3);
        create_encryption_key_in::PD.set(input, driver.pd());
    });
    expect_room((4096, 0), LIMIT_EXCEEDED, |_| driver.try_create(CREATE_GENERAL_OBJECT, &secret));

    let element = |parent| {
        let input = command(modify_scheduling_element_in::SIZE, |input| {
            destroy_scheduling_element_in::SCHEDULING_HIERARCHY.set(input, 3);
            let context = modify_scheduling_element_in::SCHEDULING_CONTEXT.of_mut(input);
            scheduling_context::PARENT_ELEMENT_ID.set(context, parent);
        });
        let output = driver.try_command(CREATE_SCHEDULING_ELEMENT, &input, 0x40)?;
        Ok(create_scheduling_element_out::SCHEDULING_ELEMENT_ID.get(&output))
    };
    let mut deepest = 0;
    expect_room((7, 0), LIMIT_EXCEEDED, |_| element(deepest).map(|made| deepest = made));
    expect_room((4096, 7), LIMIT_EXCEEDED, |_| element(0));
    expect_room((4096, 0), LIMIT_EXCEEDED, |_| driver.try_create(CREATE_UCTX, &[0; 16]));
    assert_eq!(network.engine().crashes(), [""; 0]);
}

#[test]
fn of_streams_and_paces() {
    let network = Network::new();
    let driver = network.add_nic(0);
    let (cq, srq) = (driver.create_cq(4), driver.create_srq());
    let with_streams = |log_count| {
        driver.try_create_qp(&cq, 4, |context| {
            qpc::ST.set(context, Kind::DynamicInitiator as u8);
            qpc::RQ_TYPE.set(context, 1);
            qpc::SRQN_RMPN_XRQN.set(context, srq.number);
            qpc::LOG_NUM_DCI_STREAM_CHANNELS.set(context, log_count);
        })
    };
    assert_eq!([6, 7].map(|log| with_streams(log).err()), [None, Some(LIMIT_EXCEEDED)]);
    expect_room((4096, 1), BAD_PARAMETER, |nth| {
        let input = command(set_pp_rate_limit_in::SIZE, |input| {
            set_pp_rate_limit_in::RATE_LIMIT_INDEX.set(input, 1 + nth as u16);
            set_pp_rate_limit_in::RATE_LIMIT.set(input, 1000 + nth);
        });
        driver.try_create(SET_PP_RATE_LIMIT, &input)
    });
}

#[test]
fn of_tag_lists_and_multicast_lids() {
    let network = Network::new();
    let [driver] = network.add_subnet();
    let cq = driver.create_cq(4);
    let refusals = [10, 11].map(|log_tags| driver.try_create_tagged_srq(&cq, log_tags).err());
    assert_eq!(refusals, [None, Some(LIMIT_EXCEEDED)]);

    let (lids_of_a_block, invalid_value) = (32, 0x801c);
    expect_room((4096 / lids_of_a_block, 0), invalid_value, |block| {
        let masks = Some(&[0xff; 64][..]);
        let request = subnet::request(class::SUBNET, attribute::MULTICAST_TABLE, block, masks);
        let status = mad::STATUS.get(&network.ask(&[1], request).unwrap());
        if status == 0x8000 { Ok(()) } else { Err(status) }
    });
}

#[test]
fn of_efa() {
    use efa::command_status::RESOURCE_ALLOCATION_FAILURE as FULL;
    let network = Network::new();
    let nic = Efa::add(&network, Efa::spec(0));
    let (end, gid) = (Endpoint::new(&nic, efa::qp_type::SRD), nic.gid());
    expect_room((1024, 1), FULL, |_| nic.run(efa::opcode::ALLOC_PD, |_| {}));
    expect_room((1023, 1), FULL, |_| nic.run(efa::opcode::ALLOC_UAR, |_| {}));
    expect_room((32_768, 0), FULL, |nth| {
        let mut other = gid;
        other[14..].copy_from_slice(&(nth as u16).to_be_bytes());
        end.create_ah(other)
    });
    expect_room((512, 1), FULL, |_| create_cq(&nic, end.uar, end.receive_queue));
    expect_room((256, 1), FULL, |_| {
        create_qp(&nic, (end.pd, end.uar, end.cq), efa::qp_type::SRD, end.receive_queue)
    });
    assert_eq!(network.engine().crashes(), [""; 0]);
}

/// Its driver chooses the numbers.
#[test]
fn of_hns() {
    let network = Network::new();
    let hns = Hns::add(&network, Hns::spec(1));
    let (queue, mut key) = (hns.cq_context(), hns.key_context(0));
    mpt::PBL_SIZE.set(&mut key, 1);
    mpt::LEN.set(&mut key, 1);
    let first = 8;
    expect_room((65_536, first), (), |nth| hns.mail(CREATE_CQC, first + nth, &queue).ok_or(()));
    expect_room((262_144, first), (), |nth| {
        mpt::LKEY.set(&mut key, (first + nth) << 8);
        hns.mail(CREATE_MPT, first + nth, &key).ok_or(())
    });
    let mut qp = HnsQp::new(&hns, first);
    expect_room((16_384, first + 1), (), |nth| {
        qp.number = first + 1 + nth;
        qp.move_to(&hns, 1).then_some(()).ok_or(())
    });
    let (mut shared, page) = ([0; srqc::SIZE], hns.ram.allocate(4096));
    let table = hns.table([page].into_iter());
    srqc::WQE_BT_BA.set(&mut shared, table >> 3);
    srqc::IDX_BT_BA.set(&mut shared, table >> 3);
    srqc::WQE_HOP_NUM.set(&mut shared, 1);
    srqc::IDX_HOP_NUM.set(&mut shared, 1);
    expect_room((32_768, 1), (), |nth| hns.mail(CREATE_SRQ, 1 + nth, &shared).ok_or(()));
    assert_eq!(network.engine().crashes(), [""; 0]);
}
