//! The ICRC on the wire, against the rule written out byte by byte.

use mlx5_driver::{Cable, Endpoint, Link, Packet, Work};

const IP_START: usize = 14;

/// The bits that count as ones, by their byte's offset from the IP header.
fn variant_bits(ipv6: bool) -> &'static [(usize, u8)] {
    match ipv6 {
        false => &[(1, !0), (8, !0), (10, !0), (11, !0), (26, !0), (27, !0), (32, !0)],
        true => &[(0, 0x0f), (1, !0), (2, !0), (3, !0), (7, !0), (46, !0), (47, !0), (52, !0)],
    }
}

fn one_write(cable: &Cable, ipv6: bool) -> (Packet, Endpoint) {
    let link = Link { ipv6, ..Link::default() };
    let (mut here, there) = Endpoint::pair(&cable.drivers[0], &cable.drivers[1], link);
    here.region.write(0, b"payload");
    here.qp.send(Work::write(here.region.piece(0, 7), there.region.piece(0, 7)));
    let packet = cable.take(0).remove(0);
    here.qp.fail();
    (packet, there)
}

#[test]
fn sent_packets_carry_the_masked_crc_least_significant_byte_first() {
    let cable = Cable::default();
    for ipv6 in [false, true] {
        let (Packet(frame), _) = one_write(&cable, ipv6);
        let (covered, sent) = frame[IP_START..].split_last_chunk().unwrap();
        let mut covered = covered.to_vec();
        variant_bits(ipv6).iter().for_each(|&(offset, bits)| covered[offset] |= bits);
        let crc = crc32fast::hash(&[&[0xff; 8], &covered[..]].concat());
        assert_eq!(*sent, [crc as u8, (crc >> 8) as u8, (crc >> 16) as u8, (crc >> 24) as u8]);
    }
}

#[test]
fn a_changed_packet_is_dropped_and_counted_and_never_reaches_memory() {
    let cable = Cable::default();
    for ipv6 in [false, true] {
        let (packet, there) = one_write(&cable, ipv6);
        let errors_before = there.driver.receive_errors();
        let covered =
            (packet.bth_start()..packet.0.len()).filter(|&at| at != packet.bth_start() + 4);
        for offset in covered.clone() {
            let mut changed = packet.clone();
            changed.0[offset] ^= 0x10;
            cable.give(1, [&changed]);
        }
        assert_eq!(cable.take(1), []);
        assert_eq!(there.driver.receive_errors() - errors_before, covered.count() as u64);
        assert_eq!(there.region.read(0, 7), [0; 7]);
    }
}

#[test]
fn what_a_router_may_change_leaves_the_icrc_good() {
    let cable = Cable::default();
    let (mut packet, there) = one_write(&cable, true);
    variant_bits(true).iter().for_each(|&(offset, bits)| packet.0[IP_START + offset] ^= bits);
    cable.give(1, [&packet]);
    assert_eq!(cable.take(1).len(), 1);
    assert_eq!(there.region.read(0, 7), b"payload");
}
