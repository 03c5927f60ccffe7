//! Memory keys, as commands make them and as UMRs edit them.

use mlx5_layout::{cmd_hca_cap, create_mkey_in, mkc, query_hca_cap_out, query_mkey_out};
use wasmnic_plugin::device::keys::{Access, Layout, Paging, Piece};
use wasmnic_plugin::device::{Device, Operation};
use wasmnic_plugin::types::Status;

use crate::driver::{Driver, Qp, about, data_segment};
use crate::linux::{mask, op, opcode, stat, umr};

/// `MLX5_MKC_ACCESS_MODE_`
const MTT: u8 = 1;
const KLMS: u8 = 2;

/// Without a list it is free, as a key for fast registration starts.
fn input(driver: &Driver, mode: u8, octowords: u32, list: &[u8]) -> Vec<u8> {
    let mut input = vec![0; create_mkey_in::SIZE];
    create_mkey_in::TRANSLATIONS_OCTWORD_ACTUAL_SIZE.set(&mut input, list.len() as u32 / 16);
    let context = create_mkey_in::MEMORY_KEY_MKEY_ENTRY.of_mut(&mut input);
    mkc::ACCESS_MODE_1_0.set(context, mode);
    mkc::FREE.set(context, list.is_empty());
    mkc::UMR_EN.set(context, true);
    mkc::RW.set(context, true);
    mkc::PD.set(context, driver.pd);
    mkc::QPN.set(context, 0xff_ffff);
    mkc::MKEY_7_0.set(context, 0x42);
    mkc::START_ADDR.set(context, 0x7000_0123);
    mkc::LEN.set(context, 5000);
    mkc::LOG_PAGE_SIZE.set(context, 12);
    mkc::TRANSLATIONS_OCTWORD_SIZE.set(context, octowords);
    [&input, list].concat()
}

/// Returns its index.
fn create(driver: &mut Driver, mode: u8, octowords: u32, list: &[u8]) -> Result<u32, u8> {
    driver.create(op::CREATE_MKEY, &input(driver, mode, octowords, list))
}

/// Posts an `mlx5_wqe_umr_ctrl_seg`, an `mlx5_mkey_seg` and an inline list, and runs them.
fn register(driver: &mut Driver, qp: &mut Qp, key: u32, list: &[u8]) -> Status {
    let (mut control, mut context) = ([0; 48], [0; 64]);
    control[0] = umr::INLINE | umr::CHECK_NOT_FREE;
    control[5] = (list.len() / 16) as u8;
    let changed = mask::LEN | mask::START_ADDR | mask::KEY | mask::FREE;
    control[8..16].copy_from_slice(&changed.to_be_bytes());
    context[7] = key as u8;
    context[16..32].copy_from_slice([0x9000, 64].map(u64::to_be_bytes).as_flattened());
    driver.post(qp, opcode::UMR, 0, key, &[&control[..], &context, list].concat());
    let request = driver.fetch(qp).requests[0];
    assert_eq!(request.operation, Operation::Local(key >> 8));
    driver.device.execute(&mut driver.host, qp.number, request.tag)
}

#[test]
fn a_key_brings_its_range_its_rights_and_its_pages() {
    let mut driver = Driver::new();
    // `MLX5_IB_MTT_PRESENT` is in the low bits.
    let pages = [0xa000u64 | 3, 0xc000 | 3].map(u64::to_be_bytes).concat();
    let index = create(&mut driver, MTT, 1, &pages).unwrap();
    let key = &driver.host.keys[&index];
    let it = key.settings;
    assert_eq!((it.key, it.start, it.length), (index << 8 | 0x42, 0x7000_0123, 5000));
    assert_eq!((it.access, it.bound_to), (Access::REMOTE_WRITE, None));
    assert_eq!(it.layout, Layout::Paged(Paging { shift: 12, offset: 0x123 }));
    assert_eq!(key.pages, [(0, 0xa000), (1, 0xc000)].into());

    driver.run_on(op::DESTROY_MKEY, index).unwrap();
    assert!(driver.host.keys.is_empty());
}

#[test]
fn a_list_longer_than_its_key_leaves_no_key_behind() {
    let mut driver = Driver::new();
    assert_eq!(create(&mut driver, MTT, 4, &[0x10; 16 * 5]), Err(stat::BAD_PARAM_ERR));
    assert!(driver.host.keys.is_empty());
}

#[test]
fn a_long_list_is_stored_in_steps_and_can_still_be_refused() {
    let mut driver = Driver::new();
    let pages = Vec::from_iter((1..=140_000u64).map(|page| page << 12));
    let list = Vec::from_iter(pages.iter().flat_map(|page| page.to_be_bytes()));
    for (octowords, refusal) in [(69_000, Some(stat::BAD_PARAM_ERR)), (70_000, None)] {
        assert!(driver.host.keys.is_empty());
        assert_eq!(
            driver.submit(op::CREATE_MKEY, &input(&driver, MTT, octowords, &list), 16),
            None
        );
        assert!(driver.advance(0) > 1);
        assert_eq!(driver.answer(0).unwrap().err(), refusal);
    }
    assert!(driver.host.keys.values().flat_map(|key| key.pages.values()).eq(&pages));
}

#[test]
fn an_indirect_key_has_at_most_the_advertised_entries() {
    let mut driver = Driver::new();
    let answer = driver.query(op::QUERY_HCA_CAP, &[0; 16], query_hca_cap_out::SIZE).unwrap();
    let most =
        1 << cmd_hca_cap::LOG_MAX_KLM_LIST_SIZE.get(query_hca_cap_out::CAPABILITY.of(&answer));
    assert!(create(&mut driver, KLMS, most, &[]).is_ok());
    assert_eq!(create(&mut driver, KLMS, most + 1, &[]), Err(stat::BAD_PARAM_ERR));
}

#[test]
fn a_umr_changes_the_masked_fields_of_a_free_key_alone() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let mut qp = driver.connected(&cq);
    let index = create(&mut driver, KLMS, 4, &[]).unwrap();
    let (name, list) = (index << 8 | 0x43, data_segment(64, 0x900, 0x5000));
    assert_eq!(register(&mut driver, &mut qp, name, &list.repeat(5)), Status::BindFailed);
    assert!(!driver.host.keys[&index].settings.valid);

    assert_eq!(register(&mut driver, &mut qp, name, &list), Status::Success);
    let key = &driver.host.keys[&index];
    let it = key.settings;
    assert_eq!((it.valid, it.key, it.start, it.length), (true, name, 0x9000, 64));
    assert_eq!((it.access, it.protection_domain), (Access::REMOTE_WRITE, Some(driver.pd)));
    assert_eq!(key.pieces[&0], Piece { key: 0x900, address: 0x5000, length: 64, stride: 0 });
    assert_eq!(register(&mut driver, &mut qp, name, &list), Status::BindFailed);
}

#[test]
fn a_umr_cannot_reach_into_another_protection_domain() {
    let mut driver = Driver::new();
    let cq = driver.cq(2);
    let mut qp = driver.connected(&cq);
    driver.pd = driver.create(op::ALLOC_PD, &[0; 16]).unwrap();
    let index = create(&mut driver, KLMS, 4, &[]).unwrap();
    assert_eq!(register(&mut driver, &mut qp, index << 8, &[]), Status::BindFailed);
}

#[test]
fn a_key_that_a_peer_has_invalidated_reads_as_free() {
    let mut driver = Driver::new();
    let index = create(&mut driver, MTT, 1, &[0x10; 16]).unwrap();
    for is_free in [false, true] {
        driver.host.keys.get_mut(&index).unwrap().settings.valid = !is_free;
        let answer = driver.query(op::QUERY_MKEY, &about(index, 16), query_mkey_out::SIZE).unwrap();
        assert_eq!(mkc::FREE.get(query_mkey_out::MEMORY_KEY_MKEY_ENTRY.of(&answer)), is_free);
    }
}
