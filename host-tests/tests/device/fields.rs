//! What the layouts do not declare is refused, and not passed over.

use mlx5_driver::layout::*;
use mlx5_driver::opcode::*;
use mlx5_driver::{Endpoint, Link, Network, Refused, Work, syndrome};
use wasmnic_spec::Layout;

const BAD_PARAMETER: Refused = Refused(3);

fn gaps(layout: Layout) -> impl Iterator<Item = usize> {
    let is_declared =
        move |bit| layout.fields.iter().any(|it| (it.offset..it.offset + it.width).contains(&bit));
    (0..layout.size * 8).filter(move |&bit| !is_declared(bit))
}

fn set(bytes: &mut [u8], bit: usize) {
    bytes[bit / 8] |= 0x80 >> (bit % 8);
}

#[test]
fn each_undeclared_bit_of_a_context_is_refused_at_any_depth() {
    let driver = Network::new().add_nic(0);
    let cq = driver.create_cq(4);
    let path = qpc::PRIMARY_ADDRESS_PATH.byte_offset() * 8;
    let bits = Vec::from_iter(gaps(qpc::LAYOUT).chain(gaps(ads::LAYOUT).map(|bit| path + bit)));
    assert!(bits.contains(&0x49f) && bits.contains(&path), "cd_master and fl are not supported");
    for bit in bits {
        let made = driver.try_create_qp(&cq, 2, |context| set(context, bit));
        assert_eq!(made.err(), Some(BAD_PARAMETER), "bit {bit:#x}");
    }
    let ring = rmpc::WQ.byte_offset() * 8;
    for bit in gaps(wq::LAYOUT) {
        let made = driver.try_create_srq(|context| set(context, ring + bit));
        assert_eq!(made.err(), Some(BAD_PARAMETER), "bit {bit:#x}");
    }
}

#[test]
fn a_field_without_effect_is_accepted_and_read_back() {
    const LATENCY_SENSITIVE: usize = 0x23;
    let driver = Network::new().add_nic(0);
    let qp = driver.try_create_qp(&driver.create_cq(4), 2, |it| set(it, LATENCY_SENSITIVE));
    assert_eq!(qp.unwrap().context()[4], 0x10);
}

#[test]
fn a_modifier_another_port_and_bytes_past_the_end_are_refused() {
    const OP_MOD: usize = 0x3f;
    const OTHER_VPORT: usize = 0x40;
    let driver = Network::new().add_nic(0);
    let run = |bit: Option<usize>| {
        let mut input = [0; 0x40];
        bit.inspect(|&bit| set(&mut input, bit));
        driver.try_command(QUERY_VPORT_COUNTER, &input, query_vport_counter_out::SIZE).err()
    };
    assert_eq!(run(None), None);
    for bit in [OP_MOD, OTHER_VPORT, 0x1ff] {
        assert_eq!(run(Some(bit)), Some(BAD_PARAMETER), "bit {bit:#x}");
    }
}

#[test]
fn a_work_entry_with_a_modifier_or_an_unknown_mask_fails() {
    const UNKNOWN: u64 = 1 << 40;
    let driver = Network::new().add_nic(0);
    let (mut here, mut there) = Endpoint::pair(&driver, &driver, Link::default());
    let mut work = Work::write(here.region.piece(0, 8), there.region.piece(0, 8));
    wqe_ctrl_seg::OPMOD.set(work.bytes_mut(), 1);
    assert_eq!(here.execute(work), syndrome::LOCAL_OPERATION);

    let (key, context) = (there.region.key, driver.key_context(0, 8, 12));
    let mut edit =
        |mask: u64| there.execute(Work::edit_key(key, mask.to_be_bytes(), &context, &[]));
    assert_eq!([edit(0), edit(UNKNOWN)], [0, syndrome::BIND_FAILED]);
}
