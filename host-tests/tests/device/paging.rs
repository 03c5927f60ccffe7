//! On-demand paging: what a fault says, and how the work goes on.

use std::time::Duration;

use mlx5_driver::layout::{
    eqe, eqe_page_fault, mem_page_fault_info, mkey_mask, page_fault_resume_in,
};
use mlx5_driver::opcode::PAGE_FAULT_RESUME;
use mlx5_driver::{Cable, Driver, Endpoint, Link, Network, Piece, Work};

use crate::random_bytes;

const PAGE: usize = 4096;
const PAGES: usize = 8;

/// The start of the endpoint's region under a new key, none of whose pages is present.
fn cold(end: &Endpoint, length: usize) -> Piece {
    let piece = end.region.piece(0, length);
    let context = end.driver.key_context(piece.address, length as u64, 12);
    Piece { key: end.driver.create_key(&context, &[]).unwrap(), ..piece }
}

/// The key, address and pages of the next fault, and its token.
fn fault(driver: &Driver) -> ((u32, u64, usize), u64) {
    let event = driver.event().expect("there is no fault");
    let data = eqe::EVENT_DATA.of(&event.entry);
    let pages = 1 + usize::from(eqe_page_fault::POST_DEMAND_FAULT_PAGES.get(data));
    let place = (eqe_page_fault::MKEY.get(data), eqe_page_fault::VA.get(data), pages);
    (place, eqe_page_fault::TOKEN.get(data))
}

/// Brings in the first pages of a cold key.
fn resolve(driver: &Driver, cold: Piece, token: u64) {
    let (mut loader, _) = Endpoint::pair(driver, driver, Link::default());
    let pages =
        (cold.address..).step_by(PAGE).take(PAGES).flat_map(|page| (page | 3).to_be_bytes());
    let load = Work::edit_key(cold.key, [0; mkey_mask::SIZE], &[0; 64], &Vec::from_iter(pages));
    assert_eq!(loader.execute(load), 0);
    let mut input = [0; page_fault_resume_in::SIZE];
    let info = page_fault_resume_in::PAGE_FAULT_INFO.of_mut(&mut input);
    mem_page_fault_info::FAULT_TOKEN.set(info, token);
    driver.command(PAGE_FAULT_RESUME, &input);
}

#[test]
fn a_fault_covers_all_that_the_message_will_touch() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    let long = 500 * PAGE;
    type Case = fn(Piece, Piece) -> Work;
    let cases: [(Case, usize, usize); 6] = [
        (Work::write, 0, long),
        (Work::write, 1, long),
        (Work::read, 0, long),
        (Work::read, 1, long),
        (|data, _| Work::send(data), 1, long),
        (|data, _| Work::send(Piece { length: 8, ..data }), 1, PAGE),
    ];
    for (number, (work, cold_end, touched)) in cases.into_iter().enumerate() {
        let (mut here, mut there) = Endpoint::pair(&a, &b, Link::default());
        let mut pieces = [&here, &there].map(|end| end.region.piece(0, long));
        pieces[cold_end] = cold([&here, &there][cold_end], long);
        there.qp.receive(pieces[1]);
        here.qp.send(work(pieces[0], pieces[1]));
        network.settle();
        let Piece { key, address, .. } = pieces[cold_end];
        assert_eq!(fault([&a, &b][cold_end]).0, (key, address, touched / PAGE), "case {number}");
        here.qp.fail();
    }
}

#[test]
fn a_read_into_cold_memory_needs_no_retry() {
    let cable = Cable::default();
    let link = Link { retries: 0, ..Link::default() };
    let (mut here, there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], link);
    let data = random_bytes(1, PAGES * PAGE);
    there.region.write(0, &data);
    let into = cold(&here, data.len());
    here.qp.send(Work::read(into, there.region.piece(0, data.len())));
    cable.give(1, &cable.take(0));

    // The rest of the first response is still on its way when the read is asked for again.
    let response = cable.take(1);
    cable.give(0, &response[..1]);
    assert_eq!(cable.take(0), []);
    resolve(&here.driver, into, fault(&here.driver).1);
    cable.advance(Duration::from_millis(1));
    cable.give(1, &cable.take(0));
    cable.give(0, &response[1..]);
    cable.flush();
    assert_eq!(here.cq.poll().map(|done| done.syndrome), Some(0));
    assert!(here.region.read(0, data.len()) == data);
}
