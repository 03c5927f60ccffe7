//! The limits on outstanding reads and atomics, which arrive as logarithms.

use mlx5_driver::layout::{qpc, wqe_ctrl_seg};
use mlx5_driver::{Cable, Endpoint, Kind, Link, Work, syndrome};

fn add_ones(cable: &Cable, log_reads: u8, count: usize) -> (Endpoint, Endpoint) {
    let link = Link { log_reads, ..Link::default() };
    let (mut here, there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], link);
    for index in 0..count {
        here.qp.post(Work::fetch_add(here.region.piece(8 * index, 8), there.region.piece(0, 8), 1));
    }
    here.qp.ring();
    (here, there)
}

#[test]
fn the_requester_keeps_to_its_depth() {
    let cable = Cable::default();
    for log_reads in 0..=4 {
        let (here, _there) = add_ones(&cable, log_reads, 32);
        for _ in 0..32 >> log_reads {
            let requests = cable.take(0);
            assert_eq!(requests.len(), 1 << log_reads);
            cable.give(1, &requests);
            cable.give(0, &cable.take(1));
        }
        cable.flush();
        assert_eq!(std::iter::from_fn(|| here.cq.poll()).count(), 32);
    }
}

#[test]
fn the_responder_replays_a_whole_depth_of_atomics_and_executes_none_twice() {
    let cable = Cable::default();
    for log_reads in 0..=4 {
        let depth = 1 << log_reads;
        let (here, there) = add_ones(&cable, log_reads, depth);
        let requests = cable.take(0);
        cable.give(1, &requests);
        assert_eq!(cable.take(1).len(), depth);

        cable.give(1, &requests);
        cable.flush();
        assert_eq!(there.region.read(0, 8), (depth as u64).to_le_bytes());
        let found: Vec<_> = (0..depth as u64).flat_map(u64::to_le_bytes).collect();
        assert_eq!(here.region.read(0, 8 * depth), found);
    }
}

#[test]
fn the_responder_refuses_more_than_its_depth() {
    let cable = Cable::default();
    for log_depth in 0..3 {
        let (mut here, there) = Endpoint::pair_with(
            Kind::Reliable,
            cable.drivers.each_ref(),
            Link::default(),
            |_, it| qpc::LOG_RRA_MAX.set(it, log_depth),
        );
        let read = Work::read(here.region.piece(0, 8), there.region.piece(0, 8));
        (0..8).for_each(|_| _ = here.qp.post(read.clone()));
        here.qp.ring();
        cable.flush();
        let found = Vec::from_iter(std::iter::from_fn(|| Some(here.cq.poll()?.syndrome)));
        let mut expected = vec![0; 1 << log_depth];
        expected.push(syndrome::REMOTE_INVALID_REQUEST);
        expected.resize(8, syndrome::FLUSHED);
        assert_eq!(found, expected);
    }
}

#[test]
fn a_masked_atomic_is_not_executed_twice_and_spares_its_neighbour() {
    const MASKED_FETCH_ADD: u8 = 0x15;
    let cable = Cable::default();
    let (mut here, there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], Link::default());
    there.region.write(0, &[0xff; 8]);
    let mut work = Work::new(MASKED_FETCH_ADD).remote(there.region.piece(0, 4));
    work.segment(16)[..4].copy_from_slice(&3u32.to_be_bytes());
    wqe_ctrl_seg::OPMOD.set(work.bytes_mut(), 8);
    here.qp.send(work.data(here.region.piece(0, 4)));
    let request = cable.take(0);
    cable.give(1, &request);
    cable.give(1, &request);
    cable.flush();
    assert_eq!(there.region.read(0, 8), [2, 0, 0, 0, 0xff, 0xff, 0xff, 0xff]);
    assert_eq!(here.region.read(0, 4), [0xff; 4]);
}
