//! An error ends one request, with efa's number for it.

use std::time::Duration;

use mlx5_driver::efa::layout::work_status::*;
use mlx5_driver::efa::layout::*;
use mlx5_driver::efa::{BUFFER_SIZE, Buffer, Endpoint, Entry, Peer, Work};

use super::pair::Pair;

#[test]
fn each_error_fails_its_request_and_leaves_the_queue_pair_alive() {
    let Pair { mut here, mut there, peer, network } = Pair::new();
    let (stranger, datagram) =
        (Endpoint::new(&there.efa, qp_type::SRD), Endpoint::new(&there.efa, qp_type::UD));
    let (own, theirs) = (here.buffer(0, 100), there.buffer(0, 100));
    let old_key = |buffer: Buffer| Buffer { key: buffer.key ^ 1, ..buffer };
    let to = |qp| Peer { qp, ..peer };
    let send = Work::send(own);
    there.receive(7, there.buffer(0, 99));
    for (status, work) in [
        (REMOTE_ERROR_BAD_LENGTH, send.to(peer)),
        (LOCAL_ERROR_INVALID_AH, send.to(Peer { ah: 99, ..peer })),
        (LOCAL_ERROR_INVALID_LKEY, Work::send(old_key(own)).to(peer)),
        (LOCAL_ERROR_INVALID_LKEY, Work::read(old_key(own), theirs).to(peer)),
        (LOCAL_ERROR_BAD_LENGTH, Work::send(here.buffer(0, 8193)).to(peer)),
        (REMOTE_ERROR_BAD_ADDRESS, Work::write(own, old_key(theirs)).to(peer)),
        (REMOTE_ERROR_BAD_ADDRESS, Work::read(own, old_key(theirs)).to(peer)),
        (
            REMOTE_ERROR_BAD_ADDRESS,
            Work::write(here.buffer(0, 1 << 20), there.buffer(BUFFER_SIZE - 600_000, 0)).to(peer),
        ),
        (REMOTE_ERROR_BAD_DEST_QPN, send.to(to(200))),
        (REMOTE_ERROR_BAD_DEST_QPN, send.to(to(1))),
        (REMOTE_ERROR_BAD_DEST_QPN, send.to(to(datagram.qp))),
        (REMOTE_ERROR_BAD_DEST_QPN, send.to(Peer { queue_key: 1, ..peer })),
        (REMOTE_ERROR_UNKNOWN_PEER, Work::write(own, stranger.buffer(0, 100)).to(to(stranger.qp))),
        (REMOTE_ERROR_UNKNOWN_PEER, Work::read(own, stranger.buffer(0, 100)).to(to(stranger.qp))),
    ] {
        let sound = Work::write(own, theirs).to(peer);
        [sound.id(0), work.id(1), sound.id(2)].into_iter().for_each(|work| here.post(work));
        let mut ends = [(); 3].map(|()| here.wait()).map(|done| (done.id(), done.status()));
        ends.sort();
        assert_eq!(ends, [(0, OK), (1, status), (2, OK)]);
    }
    assert_eq!(
        there.poll().map(|done| (done.id(), done.status())),
        Some((7, LOCAL_ERROR_BAD_LENGTH))
    );
    there.receive(0, theirs);
    assert_eq!(here.execute(send.to(peer)), OK);
    assert_eq!(network.engine().findings(), []);
}

#[test]
fn a_send_waits_for_a_receive_unless_its_retries_are_limited() {
    let Pair { mut here, mut there, peer, network } = Pair::new();
    let send = Work::inline(b"early").to(peer);
    here.post(send);
    network.run_for(Duration::from_secs(20));
    assert!(here.poll().is_none());
    there.receive(0, there.buffer(0, 8));
    assert_eq!(here.wait().status(), OK);

    let limit = |it: &mut Entry| {
        modify_qp_cmd::SETS_RNR_RETRY.set(it, true);
        modify_qp_cmd::RNR_RETRY.set(it, 3);
    };
    here.modify(limit).unwrap();
    assert_eq!(here.execute(send), REMOTE_ERROR_RNR);
}

#[test]
fn a_silent_peer_delays_no_other_and_its_status_says_whether_it_ever_answered() {
    let Pair { mut here, there, peer, network } = Pair::new();
    let mut gid = there.efa.gid();
    gid[15] = 0x77;
    let nobody = Peer { ah: here.create_ah(gid).unwrap(), ..peer };
    let write = Work::write(here.buffer(0, 1 << 20), there.buffer(0, 1 << 20));
    (0..8).for_each(|_| here.post(write.to(nobody)));
    assert_eq!((here.execute(write.to(peer)), network.now()), (OK, Duration::ZERO));
    (0..8).for_each(|_| assert_eq!(here.wait().status(), LOCAL_ERROR_UNREACH_REMOTE));

    network.engine().set_link("nic1", false).unwrap();
    assert_eq!(here.execute(write.to(peer)), LOCAL_ERROR_UNRESP_REMOTE);
    network.engine().set_link("nic1", true).unwrap();
    assert_eq!(here.execute(write.to(peer)), OK);
}

#[test]
fn the_error_state_flushes_sends_and_receives() {
    let Pair { mut here, peer, network, .. } = Pair::new();
    here.receive(1, here.buffer(0, 8));
    here.post(Work::inline(b"waits").id(2).to(peer));
    network.settle();
    here.set_state(qp_state::ERR).unwrap();
    let mut ends = [(); 2].map(|()| here.wait()).map(|done| (done.id(), done.status()));
    ends.sort();
    assert_eq!(ends, [(1, FLUSHED), (2, FLUSHED)]);
}

#[test]
fn a_fault_rule_fails_one_request() {
    let mut pair = Pair::new();
    pair.add_fault("nic=nic0 effect=fail-request request=write status=remote-access nth=2");
    let write = Work::write(pair.here.buffer(0, 8), pair.there.buffer(0, 8)).to(pair.peer);
    assert_eq!([(); 3].map(|()| pair.here.execute(write)), [OK, REMOTE_ERROR_BAD_ADDRESS, OK]);
}
