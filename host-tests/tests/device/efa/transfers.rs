//! Every message arrives once and whole, in whatever order.

use std::time::Duration;

use fastrand::Rng;
use mlx5_driver::efa::layout::work_status::OK;
use mlx5_driver::efa::layout::*;
use mlx5_driver::efa::{Endpoint, Work};

use super::pair::Pair;
use crate::inputs::random_bytes;

const MTU: usize = 8192;
/// More than one piece.
const LONG: usize = 100 * MTU + 3;

/// The ids of sends, in the order of their arrival.
fn order_of_arrival(transport: &str) -> Vec<u32> {
    let Pair { mut here, mut there, peer, .. } = Pair::with_transport(transport);
    for id in 0..100 {
        there.receive(id, there.buffer(0, 8));
        here.post(Work::send(here.buffer(0, 8)).immediate(id.into()).to(peer));
    }
    (0..100).map(|_| rx_cdesc::IMM.get(&there.wait().0)).collect()
}

#[test]
fn the_parameter_reorder_lets_messages_overtake() {
    assert_eq!(order_of_arrival(""), Vec::from_iter(0..100));
    let mut shuffled = order_of_arrival("reorder=0.25");
    assert!(!shuffled.is_sorted());
    shuffled.sort();
    assert_eq!(shuffled, Vec::from_iter(0..100));
}

#[test]
fn all_arrives_once_over_a_wire_that_loses_repeats_and_reorders() {
    let mut pair = Pair::with_transport("reorder=0.25");
    for (seed, effect) in ["drop", "repeat", "reorder", "corrupt"].into_iter().enumerate() {
        pair.add_fault(&format!("effect={effect} probability=0.04 seed={seed}"));
    }
    (0..10).for_each(|seed| exchange(&mut pair, seed));
    let resent = network_stats::RETRANS_PKTS.get(&pair.here.efa.stats(stats_type::NETWORK));
    assert!(resent > 0);
    assert_eq!(pair.network.engine().findings(), []);
}

/// A long write, a long write with an immediate, a long read and some sends, all at once.
fn exchange(Pair { network, here, there, peer }: &mut Pair, seed: u64) {
    const SENDS: usize = 20;
    const SENT: usize = 3 * LONG;
    let (mut rng, data) = (Rng::with_seed(seed), random_bytes(seed, SENT + SENDS * MTU));
    here.write(0, &data);
    here.write(2 * LONG, &[0; LONG]);
    there.write(2 * LONG, &data[2 * LONG..SENT]);
    let [first, second, third] =
        [0, 1, 2].map(|at| (here.buffer(at * LONG, LONG), there.buffer(at * LONG, LONG)));
    here.post(Work::write(first.0, first.1).to(*peer));
    here.post(Work::write(second.0, second.1).immediate(0).to(*peer));
    here.post(Work::read(third.0, third.1).to(*peer));
    let lengths = [(); SENDS].map(|()| rng.usize(..=MTU));
    for (index, &length) in lengths.iter().enumerate() {
        here.post(
            Work::send(here.buffer(SENT + index * MTU, length)).immediate(index as u32).to(*peer),
        );
    }
    (0..=SENDS).for_each(|id| there.receive(id as u16, there.buffer(SENT + id * MTU, MTU)));

    let mut arrived = Vec::new();
    for _ in 0..=SENDS {
        let done = there.wait();
        assert_eq!(done.status(), OK);
        let length = rx_cdesc::LENGTH.get(&done.0) as usize;
        if cdesc_common::OP_TYPE.get(&done.0) == op_type::RDMA_WRITE {
            let high =
                rx_cdesc_rdma_write::LENGTH_HI.get(rx_cdesc_ex::SRC_ADDR.of(&done.0)) as usize;
            assert_eq!(high << 16 | length, LONG);
            assert!(there.read(LONG, LONG) == data[LONG..2 * LONG], "the immediate came early");
        } else {
            let (index, slot) = (rx_cdesc::IMM.get(&done.0) as usize, usize::from(done.id()));
            assert!(
                there.read(SENT + slot * MTU, length)
                    == data[SENT + index * MTU..][..lengths[index]]
            );
            arrived.push(index);
        }
    }
    arrived.sort();
    assert_eq!(arrived, Vec::from_iter(0..SENDS));
    (0..SENDS + 3).for_each(|_| assert_eq!(here.wait().status(), OK));
    assert!(
        there.read(0, LONG) == data[..LONG] && here.read(2 * LONG, LONG) == data[2 * LONG..SENT]
    );
    network.run_for(Duration::from_millis(50));
    assert!(here.poll().is_none() && there.poll().is_none());
}

#[test]
fn a_send_whose_acknowledgement_is_lost_arrives_once() {
    let mut pair = Pair::new();
    pair.add_fault("effect=drop opcode=srd-acknowledge times=3");
    let Pair { here, there, peer, .. } = &mut pair;
    (0..2).for_each(|id| there.receive(id, there.buffer(0, 8)));
    assert_eq!(here.execute(Work::inline(b"once").to(*peer)), OK);
    assert_eq!((there.poll().unwrap().id(), there.poll().is_none()), (0, true));
}

#[test]
fn inline_bytes_outlive_their_entry() {
    let Pair { mut here, mut there, peer, .. } = Pair::new();
    here.post(Work::inline(b"the slow one").id(1).to(peer));
    // These go round the ring, while the first waits for a receive.
    for _ in 0..200 {
        assert_eq!(here.execute(Work::write(here.buffer(0, 8), there.buffer(0, 8)).to(peer)), OK);
    }
    there.receive(0, there.buffer(0, 32));
    assert_eq!(here.wait().id(), 1);
    assert_eq!(there.read(0, 12), b"the slow one");
}

#[test]
fn a_sender_is_named_by_its_handle_in_the_receivers_domain_or_else_by_its_gid() {
    let Pair { mut here, mut there, peer, .. } = Pair::new();
    let mut stranger = Endpoint::new(&there.efa, qp_type::SRD);
    let way_back = there.meet(&here);
    for (receiver, ah, gid) in
        [(&mut there, way_back.ah, [0; 16]), (&mut stranger, 0xffff, here.efa.gid())]
    {
        receiver.receive(0, receiver.buffer(0, 8));
        let peer = mlx5_driver::efa::Peer { qp: receiver.qp, ..peer };
        assert_eq!(here.execute(Work::inline(b"hello").to(peer)), OK);
        let done = &receiver.wait().0;
        assert_eq!((rx_cdesc::AH.get(done), *rx_cdesc_ex::SRC_ADDR.of(done)), (ah, gid));
        assert_eq!(rx_cdesc::SRC_QP_NUM.get(done), here.qp);
    }
}

#[test]
fn a_queue_pair_reads_from_itself() {
    let Pair { mut here, .. } = Pair::new();
    let (itself, data) = (here.meet(&here), random_bytes(1, LONG));
    here.write(0, &data);
    assert_eq!(
        here.execute(Work::read(here.buffer(LONG, LONG), here.buffer(0, LONG)).to(itself)),
        OK
    );
    assert!(here.read(LONG, LONG) == data);
    assert_eq!(
        rdma_read_stats::READ_BYTES.get(&here.efa.stats(stats_type::RDMA_READ)),
        LONG as u64
    );
}

#[test]
fn an_unreliable_datagram_follows_its_40_header_bytes() {
    let pair = Pair::new();
    let [mut here, mut there] =
        [&pair.here, &pair.there].map(|it| Endpoint::new(&it.efa, qp_type::UD));
    let (peer, data) = (here.meet(&there), random_bytes(1, MTU));
    here.write(0, &data);
    there.receive(0, there.buffer(0, 40 + MTU));
    assert_eq!(here.execute(Work::send(here.buffer(0, MTU)).to(peer)), OK);
    assert_eq!(rx_cdesc::LENGTH.get(&there.wait().0) as usize, 40 + MTU);
    assert!(there.read(40, MTU) == data);
}
