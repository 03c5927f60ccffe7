//! Work entries that take no packets: they run in their turn, and complete in order.

use mlx5_driver::layout::{mkc, mkey_mask, wqe_ctrl_seg};
use mlx5_driver::{Cable, Endpoint, Link, Work, syndrome};

fn pair(cable: &Cable) -> (Endpoint, Endpoint) {
    Endpoint::pair(&cable.drivers[0], &cable.drivers[1], Link::default())
}

fn invalidate(key: u32) -> Work {
    let (mut mask, mut context) = ([0; 8], [0; mkc::SIZE]);
    mkey_mask::FREE.set(&mut mask, true);
    mkc::FREE.set(&mut context, true);
    Work::edit_key(key, mask, &context, &[])
}

fn syndromes(end: &Endpoint) -> Vec<u8> {
    let all = Vec::from_iter(std::iter::from_fn(|| end.cq.poll()));
    assert!(all.is_sorted_by_key(|done| done.counter));
    all.into_iter().map(|done| done.syndrome).collect()
}

#[test]
fn a_registration_holds_up_neither_itself_nor_what_follows() {
    let cable = Cable::default();
    let (mut here, there) = pair(&cable);
    for _ in 0..16 {
        here.qp.post(invalidate(here.driver.register(4096).key));
        here.qp.post(Work::new(0));
        let mut write = Work::write(here.region.piece(0, 8), there.region.piece(0, 8));
        wqe_ctrl_seg::FENCE.set(write.bytes_mut(), 1);
        here.qp.post(write);
    }
    here.qp.ring();
    let packets = cable.take(0);
    assert_eq!((packets.len(), syndromes(&here).len()), (16, 2));
    cable.give(1, &packets);
    cable.flush();
    assert_eq!(syndromes(&here), [0; 46]);
}

#[test]
fn one_that_changes_a_key_waits_for_the_requests_that_may_need_it() {
    let cable = Cable::default();
    for is_indirect in [false, true] {
        let (mut here, there) = pair(&cable);
        here.region.write(0, b"resent");
        let mut source = here.region.piece(0, 6);
        if is_indirect {
            let mut context = here.driver.key_context(source.address, 6, 0);
            mkc::ACCESS_MODE_1_0.set(&mut context, 2);
            let piece =
                [&6u32.to_be_bytes()[..], &source.key.to_be_bytes(), &source.address.to_be_bytes()];
            source.key = here.driver.create_key(&context, &piece.concat()).unwrap();
        }
        here.qp.post(Work::write(source, there.region.piece(0, 6)));
        here.qp.send(invalidate(here.region.key));
        assert_eq!(cable.take(0).len(), 1);
        cable.advance(std::time::Duration::from_millis(5));
        cable.flush();
        assert_eq!((syndromes(&here), there.region.read(0, 6)), (vec![0, 0], b"resent".into()));
    }
}

#[test]
fn one_that_fails_does_so_after_the_requests_before_it() {
    let cable = Cable::default();
    let (mut here, there) = pair(&cable);
    let write = Work::write(here.region.piece(0, 8), there.region.piece(0, 8));
    here.qp.post(write.clone());
    here.qp.post(invalidate(0x7777_0000));
    here.qp.send(write);
    cable.flush();
    assert_eq!(syndromes(&here), [0, syndrome::BIND_FAILED, syndrome::FLUSHED]);
}
