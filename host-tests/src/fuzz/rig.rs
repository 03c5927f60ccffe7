//! Two mlx5 NICs on a cable, with every kind of queue connected.

use std::time::Duration;

use mlx5_layout::*;

use super::input::Input;
use super::stage::{Scene, Stage, steps};
use crate::cable::{Cable, Packet};
use crate::completion::Cq;
use crate::driver::Driver;
use crate::key::{Piece, Region};
use crate::network::Network;
use crate::opcode::*;
use crate::queue_pair::{Kind, Link, Qp, Srq};
use crate::ram::PAGE;
use crate::work::Work;

pub const REGION_SIZE: usize = 32 << 10;
/// Bounds the time that one input can take, as a message may have a gigabyte.
const ROUNDS: usize = 4;

pub const RELIABLE: usize = 0;
pub const ON_SHARED_QUEUE: usize = 1;
pub const UNRELIABLE: usize = 2;
pub const DATAGRAM: usize = 3;
pub const DYNAMIC: usize = 4;
pub const ETHERNET: usize = 5;

pub struct End {
    pub driver: Driver,
    pub cq: Cq,
    pub srq: Srq,
    pub qps: [Qp; 6],
    pub dct: u32,
    pub region: Region,
    /// An indirect key, for work entries to edit.
    pub spare_key: u32,
}

pub struct Rig {
    pub cable: Cable,
    pub ends: [End; 2],
    pub ipv6: bool,
    /// Numbers of objects, keys, and halves of addresses.
    pub known: Vec<u32>,
    /// Of each end, those that can have signatures and ciphers.
    pub converting_keys: [Vec<u32>; 2],
}

impl End {
    fn new(network: &Network, mac: u64) -> Self {
        let nic = network.engine().find_nic("nic").unwrap();
        let driver = Driver::attach(network, nic, mac);
        let (cq, srq) = (driver.create_cq(6), driver.create_srq());
        let fence = || driver.ram().allocate(PAGE);
        let (_, region, _) = (fence(), driver.register(REGION_SIZE), fence());
        let qps = [
            driver.create_qp(Kind::Reliable, &cq, 4, None),
            driver.create_qp(Kind::Reliable, &cq, 4, Some(&srq)),
            driver.create_qp(Kind::Unreliable, &cq, 4, None),
            driver.create_qp(Kind::Datagram, &cq, 4, None),
            driver.create_qp(Kind::DynamicInitiator, &cq, 4, Some(&srq)),
            driver.create_ethernet_queues(&cq),
        ];

        let mut input = [0; create_dct_in::SIZE];
        let context = create_dct_in::DCT_CONTEXT_ENTRY.of_mut(&mut input);
        dctc::PD.set(context, driver.pd());
        dctc::CQN.set(context, cq.number);
        dctc::SRQN_XRQN.set(context, srq.number);
        dctc::MTU.set(context, 1);
        dctc::RRE.set(context, true);
        dctc::RWE.set(context, true);
        dctc::RAE.set(context, true);
        let dct = driver.try_create(CREATE_DCT, &input).unwrap();

        let mut context = driver.key_context(0, 4096, 0);
        mkc::ACCESS_MODE_1_0.set(&mut context, 2);
        let list = region.piece(0, 4096).segment();
        let spare_key = driver.create_key(&context, &list).unwrap();
        Self { driver, cq, srq, qps, dct, region, spare_key }
    }
}

impl Rig {
    pub fn new(networks: &[Network; 2], variant: usize) -> Self {
        let ends = [0, 1].map(|at| End::new(&networks[at], 0x0200_0000_0001 + at as u64));
        let (ipv6, first_psn) = (variant % 2 == 1, if variant == 0 { 0 } else { 0xff_fff8 });
        let link = Link { ipv6, first_psn, mtu_code: 1, ack_timeout: 6, ..Link::default() };
        let mut known = Vec::new();
        for (end, peer) in ends.iter().zip(ends.iter().rev()) {
            for (qp, other) in end.qps.iter().zip(&peer.qps).take(ETHERNET) {
                qp.connect(&peer.driver, other.number, link);
                known.push(qp.number);
            }
            known.extend([end.cq.number, end.srq.number, end.dct, end.qps[ETHERNET].number]);
            known.extend([end.driver.pd(), end.region.address as u32]);
            known.extend(
                [end.region.key, end.spare_key].into_iter().flat_map(|key| [key, key >> 8]),
            );
        }
        let cable = Cable::between(ends.each_ref().map(|end| end.driver.clone()));
        cable.flush();
        Self { cable, ends, ipv6, known, converting_keys: Default::default() }
    }

    /// With `has_fences`, no step can make a key for other memory than the regions.
    pub fn scene(stage: &Stage, step: fn(&mut Self, &mut Input), has_fences: bool) -> Scene {
        let networks = stage.pair("mlx5");
        let mut rig = Self::new(&networks, stage.variant);
        steps(networks, move |input| {
            step(&mut rig, input);
            if has_fences && input.is_empty() {
                rig.ends.iter().for_each(End::expect_whole_fences);
            }
        })
    }

    /// Adds the address vector, if that queue pair needs one.
    pub fn addressed(&self, from: usize, qp: usize, work: Work) -> Work {
        let there = &self.ends[1 - from];
        match qp {
            DATAGRAM => {
                let queue_key = Link::default().queue_key;
                work.addressed(&there.driver, there.qps[qp].number, queue_key, self.ipv6)
            }
            DYNAMIC => work.addressed(&there.driver, there.dct, 0, self.ipv6),
            _ => work,
        }
    }

    /// A sound request from one end, on one of its queue pairs.
    pub fn request(&self, from: usize, qp: usize, input: &mut Input) -> Work {
        let (here, there) = (&self.ends[from], &self.ends[1 - from]);
        let length = input.pick(&[8, 0, 200, 257, 1500, 9000]);
        let own = here.region.piece(0, length);
        let theirs = match input.below(4) {
            0 => Piece { key: there.spare_key, address: 0, ..own },
            _ => there.region.piece(0, length),
        };
        let addressed = |work| self.addressed(from, qp, work);
        match input.pick(&[0x0a, 0x0b, 0x01, 0x08, 0x09, 0x10, 0x11, 0x12, 0x14, 0x15, 0x25]) {
            _ if qp == ETHERNET => {
                here.region.write(0, &frame_start(input));
                Work::frame(own, input.pick(&[0, 1, 500]))
            }
            opcode @ (0x0a | 0x0b | 0x01) => {
                addressed(Work::new(opcode).immediate(there.spare_key)).data(own)
            }
            opcode @ (0x11 | 0x12) => {
                let mut work = addressed(Work::new(opcode)).remote(theirs);
                work.segment(wqe_atomic_seg::SIZE);
                work.data(Piece { length: 8, ..own })
            }
            opcode @ (0x14 | 0x15) => {
                let (mut work, is_long) =
                    (addressed(Work::new(opcode)).remote(theirs), input.any::<bool>());
                wqe_ctrl_seg::OPMOD.set(work.bytes_mut(), 8 | u8::from(is_long));
                input.spoil(work.segment(if is_long && opcode == 0x14 { 32 } else { 16 }), &[]);
                work.data(Piece { length: if is_long { 8 } else { 4 }, ..own })
            }
            0x25 => {
                let (context, list) = (here.driver.key_context(0, 4096, 12), [own; 2]);
                let list = list.map(Piece::segment);
                Work::edit_key(here.spare_key, input.any(), &context, list.as_flattened())
            }
            opcode => addressed(Work::new(opcode)).remote(theirs).data(own),
        }
    }

    /// Posts a sound request, and mostly a receive for it.
    pub fn post(&mut self, input: &mut Input) {
        let (from, qp) = (input.below(2), input.below(6));
        let work = self.request(from, qp, input);
        let buffer = self.ends[1 - from].region.piece(0, input.pick(&[REGION_SIZE, 100]));
        if input.below(4) < 3 {
            self.ends[1 - from].receive(qp, buffer);
        }
        self.ends[from].qps[qp].send(work);
    }

    /// Runs a few rounds, in which `meddle` gets each round's frames.
    pub fn carry(&self, input: &mut Input, mut meddle: impl FnMut(&mut Vec<Packet>, &mut Input)) {
        for from in [0, 1].repeat(ROUNDS) {
            let (mut packets, _) = self.cable.take_round(from);
            meddle(&mut packets, input);
            self.cable.give(1 - from, &packets);
        }
        for end in &self.ends {
            (0..32).map_while(|_| end.cq.poll()).for_each(drop);
        }
        self.cable.advance(Duration::from_micros(input.pick(&[0, 60, 1000, 100_000])));
    }

    pub fn run(&self, input: &mut Input) {
        self.carry(input, |_, _| {});
    }
}

impl End {
    /// No key covers the pages beside the region.
    pub fn expect_whole_fences(&self) {
        for fence in [self.region.address - PAGE, self.region.address + REGION_SIZE as u64] {
            let bytes: [u8; PAGE as usize] = self.driver.ram().read(fence);
            assert!(bytes == [0; _], "the NIC wrote outside its keys");
        }
    }

    pub fn receive(&mut self, qp: usize, buffer: Piece) {
        match qp {
            ON_SHARED_QUEUE | DYNAMIC => self.srq.receive(buffer),
            RELIABLE | UNRELIABLE | DATAGRAM | ETHERNET => self.qps[qp].receive(buffer),
            _ => unreachable!(),
        }
    }
}

/// The headers of a broadcast with TCP or UDP, perhaps spoilt.
pub fn frame_start(input: &mut Input) -> Vec<u8> {
    use wasmnic_spec::inet::{ethertype, ipv4, ipv6, protocol};
    let mut frame = [[0xff; 6], [2; 6]].concat();
    if input.any() {
        frame.extend([ethertype::CUSTOMER_VLAN, 5].map(u16::to_be_bytes).as_flattened());
    }
    let (is_ipv6, protocol) = (input.any(), input.pick(&[protocol::TCP, protocol::UDP]));
    frame.extend(if is_ipv6 { ethertype::IPV6 } else { ethertype::IPV4 }.to_be_bytes());
    let mut ip = vec![0; if is_ipv6 { ipv6::SIZE } else { ipv4::SIZE }];
    if is_ipv6 {
        ipv6::VERSION.set(&mut ip, 6);
        ipv6::NEXT_HEADER.set(&mut ip, protocol);
        ipv6::PAYLOAD_LENGTH.set(&mut ip, 100);
    } else {
        ipv4::VERSION.set(&mut ip, 4);
        ipv4::HEADER_WORDS.set(&mut ip, 5);
        ipv4::PROTOCOL.set(&mut ip, protocol);
        ipv4::TOTAL_LENGTH.set(&mut ip, 120);
    }
    // Each byte of a TCP header may be 0x50, which also gives its length.
    frame.extend(ip.into_iter().chain([0x50; 20]));
    input.spoil(&mut frame, &[]);
    frame
}
