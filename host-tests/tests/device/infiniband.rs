//! InfiniBand's packets, agents and switches, where no stock tool would go.

use std::sync::mpsc;
use std::time::Duration;

use mlx5_driver::subnet::{self, ACTIVE, ARMED, attribute_of, request};
use mlx5_driver::{Driver, Endpoint, Link, Network, Work, syndrome};
use wasmnic::{
    CableSpec, FabricSpec, LinkLayer, LinkSpec, NicSpec, PluginKind, PluginSpec, decode_frame,
};
use wasmnic_spec::cm::mad;
use wasmnic_spec::infiniband::{lrh, vcrc};
use wasmnic_spec::management::{
    ATTRIBUTE_START, attribute, class, extended_counters, method, node_info, notice, port_counters,
    port_info, smp, switch_info,
};

use crate::inputs::pairs;

const SWITCH: &[u8] = &[1];
const DOWN: u8 = 1;
const INITIALIZED: u8 = 2;

fn pair() -> (Network, Endpoint, Endpoint) {
    let network = Network::new();
    let [a, b] = network.add_subnet();
    let (here, there) = Endpoint::pair(&a, &b, Link::default());
    (network, here, there)
}

fn write(here: &mut Endpoint, there: &Endpoint, size: usize) -> u8 {
    let data = Vec::from_iter((0..size).map(|at| (at % 251) as u8));
    here.region.write(0, &data);
    let syndrome =
        here.execute(Work::write(here.region.piece(0, size), there.region.piece(0, size)));
    assert!(syndrome != 0 || there.region.read(0, size) == data);
    syndrome
}

fn state_of(driver: &Driver) -> u8 {
    driver.network().settle();
    port_info::STATE.get(&driver.port_info())
}

/// The packet is a real card's, from the capture in srinivaskoritala/rdma-softroce-demo.
#[test]
fn the_checksums_are_those_of_a_real_acknowledgement() {
    let real = hex::decode("00020002000700041140ffff006c004a00bd15cc1f00000259e8ec0639bb").unwrap();
    let (packet, end) = real.split_at(real.len() - 2);
    assert_eq!(vcrc(packet), end);

    let network = Network::new();
    let [_, target] = network.add_subnet();
    let counters = |flip: u8| {
        let mut packet = packet.to_vec();
        packet[20] ^= flip;
        network.exchange(&packet);
        let counters = network.engine().counters(target.nic());
        ["rdma_packets_received", "bad_icrc"].map(|name| counters.number(name).unwrap())
    };
    assert_eq!([counters(0), counters(1)], [[1, 0], [1, 1]]);
}

#[test]
fn a_long_write_has_local_route_headers_and_is_counted() {
    let (network, mut here, there) = pair();
    let (sender, seen) = mpsc::channel();
    network.engine().on_frame(Some(Box::new(move |it| sender.send(it.frame.to_vec()).unwrap())));
    assert_eq!(write(&mut here, &there, 1 << 20), 0);
    let first = decode_frame(LinkLayer::Infiniband, &seen.recv().unwrap());
    let numbers =
        ["lrh.slid", "lrh.dlid", "lrh.words", "length"].map(|it| first.number(it).unwrap());
    assert_eq!(numbers, [1, 2, 1034, 8 + 12 + 16 + 4096 + 4]);

    let mut selection = [0; extended_counters::SIZE];
    extended_counters::SELECTION.set(&mut selection, 1 << 3);
    let counters = |given| {
        let asked = request(class::PERFORMANCE, attribute::EXTENDED_COUNTERS, 0, given);
        let answer = &there.driver.ask_agents(asked)[ATTRIBUTE_START..];
        (
            extended_counters::RECEIVED_PACKETS.get(answer),
            extended_counters::RECEIVED_DATA.get(answer),
        )
    };
    assert_eq!(counters(None), (256, 256 * 1030 + 4));
    assert_eq!(counters(Some(&selection)), (0, 256 * 1030 + 4));
}

#[test]
fn a_port_goes_through_its_states_in_order_and_carries_data_only_when_active() {
    let (network, mut here, there) = pair();
    network.engine().set_link("nic1", false).unwrap();
    assert_eq!(state_of(&there.driver), DOWN);
    network.engine().set_link("nic1", true).unwrap();
    assert_eq!(state_of(&there.driver), INITIALIZED);

    let mut info = there.driver.port_info();
    port_info::PHYSICAL_STATE.set(&mut info, 0);
    port_info::STATE.set(&mut info, ACTIVE);
    let answer = network.ask(&[1, 2], request(class::SUBNET, attribute::PORT_INFO, 1, Some(&info)));
    assert_eq!(mad::STATUS.get(&answer.unwrap()), 0x801c);
    assert_eq!(write(&mut here, &there, 64), syndrome::RETRIES_EXCEEDED);

    for state in [ARMED, ACTIVE] {
        network.change_port(SWITCH, 2, |info| port_info::STATE.set(info, state));
        network.change_port(&[1, 2], 1, |info| port_info::STATE.set(info, state));
    }
    let (mut here, there) = Endpoint::pair(&here.driver, &there.driver, Link::default());
    assert_eq!(write(&mut here, &there, 64), 0);
    let asked = request(class::PERFORMANCE, attribute::PORT_COUNTERS, 0, None);
    assert_eq!(port_counters::LINK_DOWNED.get(attribute_of(&there.driver.ask_agents(asked))), 1);
}

#[test]
fn a_link_that_is_gone_for_a_moment_is_reported_and_needs_the_manager_again() {
    let (network, here, there) = pair();
    network.change_port(SWITCH, 0, |info| {
        port_info::LID.set(info, 9);
        port_info::SM_LID.set(info, 1);
    });
    let mut info = network.get(SWITCH, attribute::SWITCH_INFO, 0);
    network.set(SWITCH, attribute::SWITCH_INFO, 0, &info);
    let traps = network.datagrams_of(|| {
        there.driver.reset();
        there.driver.start();
    });
    assert_eq!([&here, &there].map(|end| state_of(&end.driver)), [ACTIVE, INITIALIZED]);
    assert_eq!(mad::METHOD.get(&traps[0]), method::TRAP);
    let body = attribute_of(&traps[0]);
    assert_eq!((notice::TRAP.get(body), notice::SWITCH_LID.get(body)), (128, 9));
    info = network.get(SWITCH, attribute::SWITCH_INFO, 0);
    assert!(switch_info::PORT_STATE_CHANGE.get(&info));
}

#[test]
fn partition_keys_follow_the_table() {
    let (full, limited) = (0x8005u16, 0x0005);
    for (keys, is_shared) in [
        ([full, full], true),
        ([limited, full], true),
        ([limited, limited], false),
        ([full, 0x8006], false),
        ([0x8000, 0], false),
    ] {
        let (_, mut here, there) = pair();
        for (end, key) in [&here, &there].into_iter().zip(keys) {
            end.driver.set(attribute::PARTITION_TABLE, &key.to_be_bytes());
        }
        let syndrome = write(&mut here, &there, 64);
        let violations = port_info::P_KEY_VIOLATIONS.get(&there.driver.port_info());
        assert_eq!((syndrome == 0, violations == 0), (is_shared, is_shared), "{keys:x?}");
    }
}

#[test]
fn a_management_key_guards_a_node() {
    let (network, ..) = pair();
    let ask = |key| {
        let mut asked = request(class::SUBNET, attribute::PORT_INFO, 0, None);
        smp::M_KEY.set(&mut asked, key);
        network.ask(SWITCH, asked).map(|answer| port_info::M_KEY.get(attribute_of(&answer)))
    };
    network.change_port(SWITCH, 0, |info| {
        port_info::M_KEY.set(info, 7);
        port_info::M_KEY_PROTECTION.set(info, 1);
    });
    assert_eq!([ask(7), ask(8)], [Some(7), Some(0)]);
    let table = request(class::SUBNET, attribute::LINEAR_TABLE, 0, Some(&[]));
    assert_eq!(network.ask(SWITCH, table), None);
}

/// `nic0` is on port 1 of the first, and two cables join ports 2 and 3 of both.
fn two_switches() -> Network {
    let network = Network::new();
    let drivers = [0, 1].map(|index| Driver::probe(&network, subnet::spec(index)));
    let cable =
        |number| CableSpec { ends: [0, 1].map(|it| (it, format!("{it}.{number}"))), link: None };
    let switches = vec!["a".into(), "b".into()];
    let fabric = FabricSpec { switches, homes: vec![0, 1], cables: vec![cable(0), cable(1)] };
    network.engine().wire(fabric).unwrap();
    for driver in drivers {
        driver.reset();
        driver.start();
    }
    network.settle();
    network
}

#[test]
fn a_directed_route_crosses_switches() {
    let network = two_switches();
    let arrival = |path: &[u8]| {
        let info = network.get(path, attribute::NODE_INFO, 0);
        (node_info::NODE_TYPE.get(&info), node_info::LOCAL_PORT.get(&info))
    };
    assert_eq!([arrival(&[1]), arrival(&[1, 3]), arrival(&[1, 2, 1])], [(2, 1), (2, 3), (1, 1)]);
    assert_eq!(&network.get(&[1, 2, 3, 2], attribute::NODE_DESCRIPTION, 0)[..2], b"b\0");
    assert_eq!(network.ask(&[1, 4], request(class::SUBNET, attribute::NODE_INFO, 0, None)), None);
}

#[test]
fn tables_that_loop_do_not_keep_a_packet_for_ever() {
    let network = two_switches();
    let mut top = [0; switch_info::SIZE];
    switch_info::LINEAR_TOP.set(&mut top, 1);
    for (path, exit) in [(SWITCH, 2), (&[1, 2], 3)] {
        network.set(path, attribute::SWITCH_INFO, 0, &top);
        network.set(path, attribute::LINEAR_TABLE, 0, &[u8::MAX, exit]);
        network.set(path, attribute::MULTICAST_TABLE, 0, &[0, 0b1100]);
    }
    let crossed = || {
        network.engine().ports()[2..].iter().map(|it| it.number("frames_out").unwrap()).sum::<u64>()
    };
    let asked = request(class::SUBNET, attribute::NODE_INFO, 0, None);
    for (lid, expected) in [(1, 130), (0xc000, 3)] {
        let before = crossed();
        network.exchange(&subnet::packet(&asked, (5, lid)));
        assert_eq!(crossed() - before, expected);
    }
}

#[test]
fn a_narrow_link_loses_nothing() {
    let network = Network::new();
    let drivers = [100, 100, 1].into_iter().zip(0..).map(|(gbps, index)| {
        let (bits_per_second, delay) = (gbps * 1_000_000_000, Duration::ZERO);
        let link =
            LinkSpec { bits_per_second, delay, buffer_bytes: 16 << 10, ecn: None, pfc: false };
        Driver::probe(&network, NicSpec { link: Some(link), ..subnet::spec(index) })
    });
    let drivers = Vec::from_iter(drivers);
    network.bring_up(&drivers);
    let patient = Link { ack_timeout: 20, ..Link::default() };
    let mut ends = [0, 1].map(|index| Endpoint::pair(&drivers[index], &drivers[2], patient));
    for (here, there) in &mut ends {
        here.qp.send(Work::write(here.region.piece(0, 1 << 20), there.region.piece(0, 1 << 20)));
    }
    ends.iter().for_each(|(here, _)| assert_eq!(here.wait().syndrome, 0));
    let ports = network.engine().ports();
    assert!(ports.iter().all(|port| port.number("dropped") == Some(0)), "{ports:?}");
    assert_eq!(network.engine().counters(drivers[0].nic()).number("ack_timeouts"), Some(0));
}

#[test]
fn faults_know_route_headers() {
    let (network, mut here, there) = pair();
    let add = |rule| network.engine().add_fault(network.now(), &pairs(rule));
    add("port=nic0 effect=set field=lrh.slid value=7 nth=1").unwrap();
    add("port=nic0 effect=corrupt nth=2").unwrap();
    assert_eq!(write(&mut here, &there, 64), 0);
    let counters = network.engine().counters(there.driver.nic());
    assert_eq!(["dropped_wrong_peer", "bad_icrc"].map(|name| counters.number(name)), [Some(1); 2]);

    for wrong in
        ["effect=mark", "effect=set field=udp.length value=1", "attribute=sm-info qp=1 effect=drop"]
    {
        assert!(add(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn what_has_no_infiniband_is_refused() {
    let network = Network::new();
    let refusal = |spec| network.engine().add_nic(spec).unwrap_err().to_string();
    let device = PluginSpec::builtin(PluginKind::Device, "hns").unwrap();
    assert!(refusal(NicSpec { device, ..subnet::spec(0) }).contains("no InfiniBand port"));
    network.add_subnet::<1>();
    assert!(refusal(Network::spec(1)).contains("the switch is InfiniBand, not Ethernet"));
}

#[test]
fn random_datagrams_harm_no_agent() {
    let (network, mut random) = (two_switches(), fastrand::Rng::with_seed(1));
    for _ in 0..3000 {
        let value = Vec::from_iter((0..64).map(|_| random.u8(..) >> random.u8(..8)));
        let (id, modifier) = (random.u16(0x10..0x1c), random.u32(..) >> random.u32(24..32));
        let mut asked = request(class::DIRECTED, id, modifier, random.bool().then_some(&value));
        smp::HOP_POINTER.set(&mut asked, random.u8(..4));
        smp::HOP_COUNT.set(&mut asked, random.u8(..4));
        smp::DLID.set(&mut asked, if random.bool() { u16::MAX } else { random.u16(..3) });
        asked[128..].fill_with(|| random.u8(..5));
        let mut packet = subnet::packet(&asked, (u16::MAX, u16::MAX));
        packet[random.usize(..lrh::SIZE)] ^= u8::from(random.u8(..) < 16) << random.u8(..8);
        network.exchange(&packet);
    }
    assert!(network.engine().crashes().is_empty());
    assert!(network.engine().ports()[0].number("frames_out").unwrap() > 0);
}
