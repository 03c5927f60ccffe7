//! Where packets go, and under which headers.

use mlx5_driver::layout::{ads, attach_to_mcg_in, av, object, qpc};
use mlx5_driver::opcode::ATTACH_TO_MCG;
use mlx5_driver::{Cable, Driver, Endpoint, Kind, Link, Network, Packet, Work};
use wasmnic::{LinkLayer, decode_frame};

use crate::random_bytes;

const ROCE_V1: u8 = 0;
const ROCE_V2: u8 = 2;
const GRH_START: usize = 14;

fn path(context: &mut [u8]) -> &mut [u8] {
    qpc::PRIMARY_ADDRESS_PATH.of_mut(context)
}

fn use_roce_v1(driver: &Driver) {
    driver.set_gid(0, driver.gid(false), driver.mac(), ROCE_V1);
}

fn one_write(cable: &Cable, change: impl Fn(usize, &mut [u8])) -> (Packet, Endpoint, Endpoint) {
    let (mut here, there) =
        Endpoint::pair_with(Kind::Reliable, cable.drivers.each_ref(), Link::default(), change);
    here.qp.send(Work::write(here.region.piece(0, 8), there.region.piece(0, 8)));
    (cable.take(0).remove(0), here, there)
}

#[test]
fn roce_v1_has_a_grh_in_place_of_ip_and_udp() {
    let cable = Cable::default();
    cable.drivers.iter().for_each(use_roce_v1);
    let (packet, here, _there) = one_write(&cable, |_, _| {});
    let fields = decode_frame(LinkLayer::Ethernet, &packet.0).to_string();
    for expected in [
        "ethernet.ethertype=35093 ",
        "grh.next_header=27 ",
        "grh.payload_length=40 ",
        "grh.destination=::ffff:10.0.0.2 ",
        "opcode=rc-write-only ",
    ] {
        assert!(fields.contains(expected), "{fields}");
    }

    let (covered, sent) = packet.0[GRH_START..].split_last_chunk().unwrap();
    let mut covered = covered.to_vec();
    for (offset, variant) in [(0, 0x0f), (1, !0), (2, !0), (3, !0), (7, !0), (44, !0)] {
        covered[offset] |= variant;
    }
    assert_eq!(*sent, crc32fast::hash(&[&[0xff; 8], &covered[..]].concat()).to_le_bytes());

    cable.give(1, [&packet]);
    cable.flush();
    assert_eq!(here.cq.poll().map(|done| done.syndrome), Some(0));
}

#[test]
fn roce_v1_carries_long_messages_and_datagrams() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    [&a, &b].into_iter().for_each(use_roce_v1);
    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    let data = random_bytes(1, 100_001);
    there.region.write(0, &data);
    let read = Work::read(here.region.piece(0, data.len()), there.region.piece(0, data.len()));
    assert_eq!(here.execute(read), 0);
    assert!(here.region.read(0, data.len()) == data);

    let (mut here, mut there) = Endpoint::pair_of(Kind::Datagram, &a, &b, Link::default());
    there.qp.receive(there.region.piece(0, 100));
    here.execute(Work::datagram(here.region.piece(0, 8), &b, there.qp.number, 0x1234, false));
    assert_eq!(there.wait().length, 48);
    assert_eq!(there.region.read(8, 32), [a.gid(false), b.gid(false)].concat());
}

#[test]
fn a_gid_takes_only_packets_of_its_version() {
    let cable = Cable::default();
    use_roce_v1(&cable.drivers[0]);
    let (packet, _here, there) = one_write(&cable, |_, _| {});
    cable.give(1, [&packet]);
    assert_eq!((cable.take(1), there.driver.counter("not_steered")), (vec![], 1));
}

#[test]
fn the_dscp_counts_in_either_field_of_a_path() {
    let cable = Cable::default();
    for (tclass, dscp) in [(104, 0), (0, 26), (104, 26)] {
        let (packet, here, _) = one_write(&cable, |_, context| {
            ads::TCLASS.set(path(context), tclass);
            ads::DSCP.set(path(context), dscp);
        });
        assert_eq!(
            decode_frame(LinkLayer::Ethernet, &packet.0).number("ipv4.traffic_class"),
            Some(104)
        );
        here.qp.fail();
    }
}

#[test]
fn two_addresses_of_one_nic_reach_each_other_whatever_their_macs() {
    let network = Network::new();
    let driver = network.add_nic(0);
    let cable = network.cable();
    let (gid, mac) = (|end: usize| [end as u8 + 1; 16], |end: usize| 0x0200_0000_0700 + end as u64);
    (0..2).for_each(|end| driver.set_gid(2 + end as u16, gid(end), mac(end), ROCE_V2));
    let (mut here, there) =
        Endpoint::pair_with(Kind::Reliable, [&driver; 2], Link::default(), |end, context| {
            ads::SRC_ADDR_INDEX.set(path(context), 2 + end as u8);
            ads::RMAC.set(path(context), mac(1 - end));
            *ads::RGID_RIP.of_mut(path(context)) = gid(1 - end);
        });
    assert_eq!(here.execute(Work::write(here.region.piece(0, 8), there.region.piece(0, 8))), 0);
    assert_eq!(network.take_frames(cable).len(), 0);
}

#[test]
fn a_sender_that_blocks_loopback_alone_misses_its_multicast() {
    let driver = Network::new().add_nic(0);
    let (group, cq, region) = ([0xff; 16], driver.create_cq(4), driver.register(4096));
    let mut members = [true, false].map(|blocks| {
        let created = driver.try_create_qp(&cq, 4, |context| {
            qpc::ST.set(context, Kind::Datagram as u8);
            qpc::BLOCK_LB_MC.set(context, blocks);
        });
        let mut qp = created.unwrap();
        qp.connect(&driver, 0, Link::default());
        (0..2).for_each(|_| qp.receive(region.piece(0, 100)));
        let mut input = [0; attach_to_mcg_in::SIZE];
        object::NUMBER.set(&mut input, qp.number);
        *attach_to_mcg_in::MULTICAST_GID.of_mut(&mut input) = group;
        driver.command(ATTACH_TO_MCG, &input);
        qp
    });
    let numbers = members.each_ref().map(|qp| qp.number);
    for (sender, receivers) in members.iter_mut().zip([&numbers[1..], &numbers[..]]) {
        let mut work = Work::new(0x0a).signalled(false);
        let vector = work.segment(av::SIZE);
        av::DC_KEY.set(vector, 0x1234 << u32::BITS);
        av::DQP.set(vector, 0xff_ffff);
        av::RMAC.set(vector, 0x3333_ffff_ffff);
        av::SRC_ADDR_INDEX.set(vector, 1);
        *av::RGID.of_mut(vector) = group;
        sender.send(work);
        driver.network().settle();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| Some(cq.poll()?.qp))), receivers);
    }
}

#[test]
fn a_datagram_from_a_removed_address_is_dropped_and_nobody_is_blamed() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    let (mut here, there) = Endpoint::pair_of(Kind::Datagram, &a, &b, Link::default());
    a.set_gid(0, [0; 16], 0, ROCE_V2);
    let work = Work::datagram(here.region.piece(0, 8), &b, there.qp.number, 0x1234, false);
    assert_eq!(here.execute(work), 0);
    assert_eq!((a.counter("dropped_no_source_address"), a.counter("rdma_packets_sent")), (1, 0));
    assert_eq!(network.engine().findings(), []);
}

#[test]
fn each_packet_that_goes_no_further_is_counted_by_its_cause() {
    let cable = Cable::default();
    let counted = |name, packet: &Packet| {
        let before = cable.drivers[1].counter(name);
        cable.give(1, [packet]);
        cable.take(1);
        assert_eq!(cable.drivers[1].counter(name), before + 1, "{name}");
    };
    let (packet, _, there) = one_write(&cable, |_, _| {});
    counted("dropped_malformed", &Packet(packet.0[..60].into()));
    there.qp.fail();
    counted("dropped_no_queue_pair", &packet);

    let at_receiver = |change: fn(&mut [u8])| {
        one_write(&cable, |end, context| {
            if end == 1 {
                change(context)
            }
        })
        .0
    };
    counted("dropped_wrong_peer", &at_receiver(|it| ads::RGID_RIP.of_mut(path(it))[15] = 9));
    counted("dropped_after_gap", &at_receiver(|it| qpc::NEXT_RCV_PSN.set(it, 0xff_fff0)));
    counted("dropped_refused", &at_receiver(|it| qpc::RWE.set(it, false)));
}
