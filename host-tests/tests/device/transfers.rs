//! Messages on a sound wire.

use mlx5_driver::layout::{qpc, query_q_counter_out as counters};
use mlx5_driver::{Cable, Endpoint, Kind, Link, Network, Work};
use wasmnic_spec::inet::ipv4;

use crate::random_bytes;

const LENGTHS: [usize; 7] = [1, 3, 4095, 4096, 4097, 8192, 1 << 20];

#[test]
fn writes_reads_and_sends_arrive_whole_between_nics_and_in_loopback() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    for (peer, ipv6) in [(&b, false), (&b, true), (&a, false)] {
        let (mut here, mut there) = Endpoint::pair(&a, peer, Link { ipv6, ..Link::default() });
        for length in LENGTHS {
            let data = random_bytes(length as u64, length);
            let (own, theirs) = (here.region.piece(5, length), there.region.piece(77, length));
            here.region.write(5, &data);
            assert_eq!(here.execute(Work::write(own, theirs)), 0);
            assert_eq!(here.execute(Work::read(here.region.piece(2 << 20, length), theirs)), 0);
            assert!(here.region.read(2 << 20, length) == data);

            there.qp.receive(there.region.piece(2 << 20, length));
            assert_eq!(here.execute(Work::send_with_immediate(own, 0xfeed)), 0);
            let arrival = there.wait();
            assert_eq!((arrival.length, arrival.immediate), (length as u32, 0xfeed));
            assert!(there.region.read(2 << 20, length) == data);
        }
    }
}

#[test]
fn an_empty_message_takes_one_psn() {
    let network = Network::new();
    let (mut here, mut there) =
        Endpoint::pair(&network.add_nic(0), &network.add_nic(1), Link::default());
    let (own, theirs) = (here.region.piece(0, 0), there.region.piece(0, 0));
    there.qp.receive(there.region.piece(0, 16));
    for work in [Work::send(own), Work::write(own, theirs), Work::read(own, theirs)] {
        assert_eq!(here.execute(work), 0);
    }
    assert_eq!(qpc::NEXT_SEND_PSN.get(&here.qp.context()), 3);
    assert_eq!(qpc::NEXT_RCV_PSN.get(&there.qp.context()), 3);
}

#[test]
fn a_duplicate_request_is_acknowledged_again_and_not_redone() {
    let cable = Cable::default();
    let (mut here, mut there) =
        Endpoint::pair(&cable.drivers[0], &cable.drivers[1], Link::default());
    there.qp.receive(there.region.piece(0, 8));
    there.qp.receive(there.region.piece(8, 8));
    here.region.write(0, b"original");
    here.qp.send(Work::send(here.region.piece(0, 8)));
    here.qp.send(Work::write(here.region.piece(0, 8), there.region.piece(16, 8)));
    let requests = cable.take(0);
    cable.give(1, &requests);
    let acknowledgement = cable.take(1);

    there.region.write(0, &[0; 24]);
    cable.give(1, &requests);
    assert_eq!(cable.take(1), acknowledgement);
    assert_eq!(there.region.read(0, 24), [0; 24]);
    assert!(there.cq.poll().is_some() && there.cq.poll().is_none());
    assert_eq!(counters::DUPLICATE_REQUEST.get(&there.driver.counters()), 2);
}

#[test]
fn a_datagram_over_ipv4_has_a_valid_ip_header_at_byte_20() {
    let network = Network::new();
    let (a, b, link) = (network.add_nic(0), network.add_nic(1), Link::default());
    let (mut here, mut there) = Endpoint::pair_of(Kind::Datagram, &a, &b, link);
    there.qp.receive(there.region.piece(0, 100));
    here.region.write(0, b"hello");
    let work = Work::datagram(here.region.piece(0, 5), &b, there.qp.number, link.queue_key, false);
    assert_eq!(here.execute(work), 0);
    assert_eq!(there.wait().length, 45);

    let header = there.region.read(20, 20);
    let words = header.as_chunks().0.iter().map(|&word| u32::from(u16::from_be_bytes(word)));
    assert_eq!(words.sum::<u32>() % 0xffff, 0);
    assert_eq!((ipv4::VERSION.get(&header), ipv4::SOURCE.get(&header)), (4, 0x0a00_0001));
    assert_eq!(there.region.read(40, 5), b"hello");
}
