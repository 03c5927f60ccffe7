//! A list of tags with odd edits, and odd eager and rendezvous messages for it.

use mlx5_layout::{qpc, tm_seg};
use wasmnic_spec::tags::{EAGER, FINISHED, RENDEZVOUS, rvh, tmh};

use super::input::Input;
use super::stage::{Scene, Stage, steps};
use crate::key::Piece;
use crate::queue_pair::{Kind, Link};
use crate::work::Work;

const EDIT_TAGS: u8 = 0x28;
const APPEND: u8 = 1;

pub fn scene(stage: &Stage) -> Scene {
    let network = stage.network();
    let [driver] = network.add_subnet();
    let (cq, region) = (driver.create_cq(10), driver.register(16 << 10));
    let mut list = driver.create_tagged_srq(&cq);
    let mut sender = driver.create_qp(Kind::Reliable, &cq, 6, None);
    let receiver = driver.try_create_qp(&cq, 6, |context| {
        qpc::RQ_TYPE.set(context, 1);
        qpc::SRQN_RMPN_XRQN.set(context, list.number);
        qpc::OFFLOAD_TYPE.set(context, 1);
    });
    let (mut receiver, link) = (receiver.unwrap(), Link { mtu_code: 1, ..Link::default() });
    sender.connect(&driver, receiver.number, link);
    receiver.connect(&driver, sender.number, link);

    steps([network.clone()], move |input| {
        let buffer = region.piece(8192, input.pick(&[4096, 0, 20, 300]));
        match input.below(4) {
            0 => list.receive(buffer),
            1 => _ = receiver.send(edit(buffer, input)),
            _ => {
                region.write(0, &headers(region.piece(4096, input.pick(&[100, 0, 700])), input));
                sender.send(Work::send(region.piece(0, input.pick(&[32, 16, 3, 48, 600]))));
            }
        }
        (0..input.below(5)).for_each(|_| _ = network.step());
        (0..8).map_while(|_| cq.poll()).for_each(drop);
    })
}

fn edit(buffer: Piece, input: &mut Input) -> Work {
    let mut work = Work::new(EDIT_TAGS);
    let segment = work.segment(tm_seg::SIZE);
    tm_seg::OPCODE.set(segment, input.pick(&[APPEND, APPEND, 0, 2]));
    tm_seg::CQE_REQ.set(segment, input.any());
    tm_seg::INDEX.set(segment, input.below(6) as u16);
    tm_seg::HAS_SW_CNT.set(segment, input.any());
    tm_seg::SW_CNT.set(segment, input.below(3) as u16);
    tm_seg::APPEND_TAG.set(segment, input.below(2) as u64);
    tm_seg::APPEND_MASK.set(segment, input.pick(&[0, u64::MAX]));
    work.segment(16).copy_from_slice(&buffer.segment());
    if input.below(8) == 7 {
        input.spoil(&mut work.bytes_mut()[16..], &[]);
    }
    work
}

/// A tag's header, and that of a rendezvous for `offered`.
fn headers(offered: Piece, input: &mut Input) -> Vec<u8> {
    let mut bytes = vec![0; tmh::SIZE + rvh::SIZE];
    let (tag, offer) = bytes.split_at_mut(tmh::SIZE);
    tmh::OPCODE.set(tag, input.pick(&[EAGER, RENDEZVOUS, 0, FINISHED]));
    tmh::TAG.set(tag, input.below(2) as u64);
    rvh::ADDRESS.set(offer, offered.address);
    rvh::KEY.set(offer, offered.key);
    rvh::LENGTH.set(offer, offered.length);
    if input.below(4) == 3 {
        input.spoil(&mut bytes, &[]);
    }
    bytes
}
