//! Rings on scattered pages, and the phase of their entries.

use firmware::error::Refusal;
use firmware::producer::{Phase, Producer};
use firmware::quota::Quota;
use firmware::ring::Ring;
use wasmnic_plugin::fake::FakeHost;

wasmnic_spec::layout! {
    LittleEndian:

    mod entry[4] { PHASE: bool = (1, 2, 1) }
}

const LOG_PAGE: u8 = 3;

#[test]
fn a_producer_crosses_pages_and_flips_its_phase_with_each_lap() {
    let mut host = FakeHost::default();
    let memory = host.memory.allocate(16);
    let pages = [memory + 8, memory].into_iter();
    let ring = Ring::new(&Quota::new(2, "pages"), pages, LOG_PAGE, 0, 4).unwrap();
    let mut producer = Producer::new(ring, 4, Phase::new(entry::PHASE, true)).unwrap();

    for batch in [1..=3, 4..=5] {
        assert!(producer.push(&mut host, &mut Vec::from_iter(batch.flat_map(|it| [it, 0, 0, 0]))));
    }
    let entries = host.memory.get(memory, 16).unwrap().chunks(entry::SIZE);
    let found = Vec::from_iter(entries.map(|it| (it[0], entry::PHASE.get(it))));
    assert_eq!(found, [(3, true), (4, true), (5, false), (2, true)]);
    assert_eq!((producer.index(), producer.capacity()), (5, 4));
}

#[test]
fn a_ring_must_fit_its_pages_and_the_quota() {
    let quota = Quota::new(2, "pages");
    let refusal = |pages, start, log_size| {
        let ring = Ring::new(&quota, vec![0; pages].into_iter(), LOG_PAGE, start, log_size);
        ring.err().map(|error| error.status)
    };
    assert_eq!(refusal(2, 0, 4), None);
    assert_eq!(refusal(2, 1, 4), Some(Refusal::BadInputLength));
    assert_eq!(refusal(2, u64::MAX, 4), Some(Refusal::BadInputLength));
    assert_eq!(refusal(3, 1, 4), Some(Refusal::NoResources));
    assert_eq!(refusal(2, 0, 32), Some(Refusal::LimitExceeded));
}
