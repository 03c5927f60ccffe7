//! hns on the real engine: what its driver writes is what happens.

use std::time::Duration;

use mlx5_driver::Network;
use mlx5_driver::hns::layout::mailbox_opcode::*;
use mlx5_driver::hns::layout::roce_opcode::*;
use mlx5_driver::hns::layout::*;
use mlx5_driver::hns::{BUFFER_SIZE, Congestion, Data, Hns, HnsQp, REGION_SIZE};
use wasmnic::{AlgorithmSpec, LinkSpec, NicSpec, PluginKind, PluginSpec, Record};

use crate::random_bytes;

const SEND: u8 = 0;
const WRITE: u8 = 3;
const FLUSHED: u8 = 5;
const ERROR: u8 = 6;
const WINDOW_CAP: u32 = 32 << 10;
/// The one that fills a window may overhang it.
const LONGEST_PACKET: u64 = 4200;

const DCQCN: Congestion =
    Congestion { is_window: false, is_hc3: false, shared_state: None, is_unlimited: false };
const LDCP: Congestion = Congestion { is_window: true, is_unlimited: true, ..DCQCN };
const HC3: Congestion = Congestion { is_window: true, is_hc3: true, ..DCQCN };
const DIP: Congestion = Congestion { shared_state: Some(77), ..DCQCN };

/// Their link takes time, so that bytes are in flight.
fn pair() -> [Hns; 2] {
    let network = Network::new();
    let link = Some(LinkSpec {
        bits_per_second: 100_000_000_000,
        delay: Duration::from_micros(50),
        buffer_bytes: 4 << 20,
        ecn: None,
        pfc: false,
    });
    [1, 2].map(|host| {
        Hns::add(&network, NicSpec { link, window_bytes: WINDOW_CAP, ..Hns::spec(host) })
    })
}

fn connect([here, there]: &[Hns; 2], number: u32, congestion: Congestion) -> [HnsQp; 2] {
    [(here, there), (there, here)].map(|(hns, peer)| {
        let mut qp = HnsQp::new(hns, number);
        assert!(qp.connect(hns, peer, congestion));
        qp
    })
}

fn listing(hns: &Hns, number: u32) -> Record {
    let mut qps = hns.network().objects(hns.nic(), Some("qp")).into_iter();
    qps.find(|qp| qp.number("number") == Some(number.into())).unwrap()
}

fn offering(algorithms: &[(&str, &str)]) -> NicSpec {
    let congestion = algorithms.iter().map(|&(name, plugin)| AlgorithmSpec {
        name: Some(name.into()),
        plugin: PluginSpec::builtin(PluginKind::Congestion, plugin).unwrap(),
    });
    NicSpec { congestion: congestion.collect(), ..Hns::spec(1) }
}

/// The offered algorithms as bits, and the default's number.
fn offer(hns: &Hns) -> (u8, u8) {
    let caps = hns.command(QUERY_PF_CAPS_NUM, true, &[Data::default(); 5]).unwrap();
    (pf_caps_d::CONG_CAP.get(&caps[3]), pf_caps_d::DEFAULT_ALG.get(&caps[3]))
}

fn rules_broken(hns: &Hns) -> Vec<String> {
    hns.network().engine().findings().iter().map(|it| it.get("rule").unwrap().to_string()).collect()
}

#[test]
fn a_write_crosses_the_page_tables_of_both_ends() {
    let ends @ [here, there] = &pair();
    let [mut qp, _] = connect(ends, 8, DCQCN);
    let data = random_bytes(1, REGION_SIZE as usize);
    here.ram.write(here.region, &data);
    qp.send(here, &HnsQp::entry(WRITE, here, there, data.len() as u32));
    assert_eq!(cqe::STATUS.get(&here.wait()), 0);
    assert!(there.ram.read_vec(there.region, data.len()) == data);
    assert_eq!(rules_broken(here), [""; 0]);
}

#[test]
fn the_last_queue_pair_has_a_doorbell_page() {
    let ends @ [here, there] = &pair();
    let caps = here.command(QUERY_PF_CAPS_NUM, true, &[Data::default(); 5]).unwrap();
    let [mut qp, _] = connect(ends, (1 << pf_caps_c::NUM_QPS.get(&caps[2])) - 1, DCQCN);
    qp.is_the_kernels = true;
    qp.send(here, &HnsQp::entry(WRITE, here, there, 8));
    assert_eq!(cqe::STATUS.get(&here.wait()), 0);
}

#[test]
fn each_queue_pair_gets_the_algorithm_and_the_window_that_its_context_names() {
    let ends @ [here, there] = &pair();
    let inverted = |it: Congestion| Congestion { is_unlimited: !it.is_unlimited, ..it };
    let choices = [("dcqcn", DCQCN), ("ldcp", LDCP), ("dip", DIP)];
    let choices = choices.into_iter().flat_map(|(name, it)| [(name, it), (name, inverted(it))]);
    for (number, (name, congestion)) in (8..).zip(choices) {
        let [mut qp, _] = connect(ends, number, congestion);
        qp.send(here, &HnsQp::entry(WRITE, here, there, 512 << 10));
        assert_eq!(cqe::STATUS.get(&here.wait()), 0);

        let shown = listing(here, number);
        assert_eq!(shown.get("congestion").unwrap().to_string(), name);
        assert_eq!(shown.number("window_limit"), Some((!congestion.is_unlimited).into()));
        assert_eq!(shown.number("shared_state"), congestion.shared_state.map(u64::from));
        let peak = shown.number("most_in_flight").unwrap();
        assert_eq!(
            peak > u64::from(WINDOW_CAP) + LONGEST_PACKET,
            congestion.is_unlimited,
            "{name} had {peak} bytes in flight"
        );
    }
}

#[test]
fn the_firmware_offers_what_the_config_lists_and_refuses_the_rest() {
    let usual = Hns::add(&Network::new(), Hns::spec(1));
    assert_eq!(offer(&usual), (0b1011, 0));
    assert!(!HnsQp::new(&usual, 8).connect(&usual, &usual, HC3));

    let chosen = Hns::add(&Network::new(), offering(&[("dip", "dip"), ("hc3", "ldcp")]));
    assert_eq!(offer(&chosen), (0b1100, 3));
    assert!(HnsQp::new(&chosen, 8).connect(&chosen, &chosen, HC3));
    assert!(!HnsQp::new(&chosen, 9).connect(&chosen, &chosen, DCQCN));

    assert_eq!(offer(&Hns::add(&Network::new(), offering(&[("none", "none")]))), (0b0001, 0));
    let nameless = Network::new().engine().add_nic(offering(&[("ldcp", "ldcp"), ("none", "none")]));
    assert!(nameless.unwrap_err().to_string().contains("hns has no congestion algorithm `none`"));
}

#[test]
fn congestion_parameters_take_effect_all_or_none() {
    let ends @ [here, there] = &pair();
    let read = || here.command(CFG_DCQCN_PARAM, true, &[Data::default()]).unwrap()[0];
    let before = read();
    let mut wanted = before;
    dcqcn::AI.set(&mut wanted, 77);
    dcqcn::MAX_SPEED.set(&mut wanted, 500);
    let mut spoilt = wanted;
    dcqcn::ALP.set(&mut spoilt, 5000);
    assert_eq!((here.command(CFG_DCQCN_PARAM, false, &[spoilt]), read()), (Err(6), before));
    here.command(CFG_DCQCN_PARAM, false, &[wanted]).unwrap();
    assert_eq!(read(), wanted);

    for (number, congestion, rate) in [(8, DCQCN, Some(500_000_000)), (9, DIP, None)] {
        let [mut qp, _] = connect(ends, number, congestion);
        qp.send(here, &HnsQp::entry(WRITE, here, there, 64 << 10));
        here.wait();
        assert_eq!(listing(here, number).number("bits_per_second"), rate);
    }
}

#[test]
fn the_driver_flushes_with_its_producer_indices_even_from_init() {
    let hns = &Hns::add(&Network::new(), Hns::spec(1));
    let mut qp = HnsQp::new(hns, 8);
    qp.receive(hns, 64);
    assert!(qp.move_to(hns, ERROR));
    let flushed = || {
        let entry = hns.wait();
        (cqe::STATUS.get(&entry), cqe::S_R.get(&entry), cqe::WQE_IDX.get(&entry))
    };
    assert_eq!(flushed(), (FLUSHED, true, 0));
    // Later posts ring no doorbell, and write no record.
    qp.sent += 1;
    assert!(qp.move_to(hns, ERROR));
    assert_eq!(flushed(), (FLUSHED, false, 0));
    qp.posted += 1;
    assert!(qp.move_to(hns, ERROR));
    assert_eq!(flushed(), (FLUSHED, true, 1));
}

#[test]
fn a_query_shows_how_far_a_queue_pair_is() {
    let ends @ [here, there] = &pair();
    let [mut sender, mut receiver] = connect(ends, 8, DCQCN);
    receiver.receive(there, 10_000);
    sender.send(here, &HnsQp::entry(SEND, here, there, 9000));
    assert_eq!(cqe::BYTE_CNT.get(&there.wait()), 9000);
    let context = there.mail(QUERY_QPC, 8, &[]).unwrap();
    assert_eq!((qpc::QP_ST.get(&context), qpc::RX_REQ_EPSN.get(&context)), (3, 3));
}

#[test]
fn the_checker_hears_of_a_drivers_mistakes() {
    let hns = &Hns::add(&Network::new(), Hns::spec(1));
    let mut qp = HnsQp::new(hns, 8);
    assert!(!qp.move_to(hns, 3));
    assert!(hns.mail(DESTROY_CQC, Hns::CQ, &[]).is_none());
    assert!(hns.mail(DESTROY_SRQ, 5, &[]).is_none());
    qp.sent += 100;
    qp.send(hns, &HnsQp::entry(SEND, hns, hns, 0));
    hns.set(FUNC_CLEAR, |_| {});
    let expected =
        ["illegal-state", "object-in-use", "unknown-object", "queue-overrun", "leaked-objects"];
    assert_eq!(rules_broken(hns), expected);
    assert!(hns.network().objects(hns.nic(), Some("qp")).is_empty());
}

#[test]
fn a_context_with_a_field_that_is_not_supported_is_refused() {
    let hns = &Hns::add(&Network::new(), Hns::spec(1));
    let mut context = hns.cq_context();
    // It would ignore an overrun.
    context[0] |= 1 << 4;
    assert!(hns.mail(CREATE_CQC, 2, &context).is_none());
    assert!(hns.mail(CREATE_CQC, 2, &hns.cq_context()).is_some());
}

#[test]
fn long_and_short_frames_take_just_the_buffers_that_they_need() {
    let [here, there] = &pair();
    let (mut sender, mut receiver) = (here.open_rings(), there.open_rings());
    // Both rings wrap.
    for round in 0..10 {
        let frames = [9000, 60, BUFFER_SIZE, BUFFER_SIZE + 1].map(|length| {
            [&there.mac()[..], &here.mac(), &[0x88, 0xb5], &random_bytes(round, length - 14)]
                .concat()
        });
        frames.iter().for_each(|frame| sender.send(here, frame, |_| {}));
        here.network().run_for(Duration::from_millis(1));
        for frame in frames {
            assert_eq!(
                receiver.take(there),
                Some(frame.chunks(BUFFER_SIZE).map(Vec::from).collect())
            );
        }
    }
}

#[test]
fn a_frame_that_cannot_be_sent_is_dropped_and_the_next_one_leaves() {
    let [here, there] = &pair();
    let (mut sender, mut receiver) = (here.open_rings(), there.open_rings());
    let frame = [&there.mac()[..], &here.mac(), &[0x88, 0xb5], &[7; 50]].concat();
    sender.send(here, &frame, |it| txd::TUNTYPE.set(it, 1));
    sender.send(here, &frame, |_| {});
    here.network().run_for(Duration::from_millis(1));
    assert_eq!([receiver.take(there), receiver.take(there)], [Some(vec![frame]), None]);
}
