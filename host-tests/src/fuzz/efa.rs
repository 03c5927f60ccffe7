//! Two efa NICs in engines of their own, and what a guest or the wire can do to them.

use std::time::Duration;

use efa_layout::{opcode, qp_type};
use wasmnic_spec::inet::{ethernet, ipv6, udp};

use super::input::Input;
use super::stage::{Scene, Stage, steps};
use crate::efa::{Efa, Endpoint, Peer, Work};
use crate::network::Network;

const BTH_START: usize = ethernet::SIZE + ipv6::SIZE + udp::SIZE;
/// Bounds the time that one input can take.
const ROUNDS: usize = 4;

pub fn scene(stage: &Stage) -> Scene {
    let networks = stage.pair("efa");
    let mut pair = EfaPair::new(&networks);
    steps(networks, move |input| pair.abuse(input))
}

struct EfaPair {
    /// For each NIC, an SRD and a UD queue pair, each with the way to its counterpart.
    ends: [[(Endpoint, Peer); 2]; 2],
    /// Numbers, keys and addresses, as `Input::spoil` writes them.
    known: Vec<u32>,
}

impl EfaPair {
    fn new(networks: &[Network; 2]) -> Self {
        let [here, there] = networks.each_ref().map(|network| {
            let nic = network.engine().find_nic("nic").unwrap();
            Efa::attach(network, nic)
        });
        let [[a, b], [c, d]] = [qp_type::SRD, qp_type::UD].map(|kind| {
            let (one, other) = (Endpoint::new(&here, kind), Endpoint::new(&there, kind));
            let (way_there, way_back) = (one.meet(&other), other.meet(&one));
            [(one, way_there), (other, way_back)]
        });
        let numbers =
            |(end, _): &(Endpoint, _)| [end.qp, end.cq, end.key, end.receive_queue as u32];
        let known = [&a, &c].into_iter().flat_map(numbers).map(u32::swap_bytes).collect();
        Self { ends: [[a, c], [b, d]], known }
    }

    fn abuse(&mut self, input: &mut Input) {
        let (from, kind) = (input.below(2), input.pick(&[0, 0, 1]));
        match input.below(10) {
            0 | 8 => self.command(from, input),
            9 => super::control::request(self.ends[from][0].0.efa.network(), &self.known, input),
            1 => self.touch_queues(from, kind, input),
            2..=4 => self.post(from, kind, input),
            _ => self.carry(input),
        }
    }

    fn command(&self, from: usize, input: &mut Input) {
        let (end, _) = &self.ends[from][0];
        let opcode = input.below(usize::from(opcode::DESTROY_EQ) + 2) as u8;
        end.efa.submit(opcode, |command| {
            for _ in 0..input.below(6) {
                command[4 + input.below(60)] = input.pick(&[1, 2, 4, 8, 12, 16, 32]);
            }
            // Queries say here what they ask for.
            command[16] |= input.below(10) as u8;
            input.spoil(command, &self.known);
        });
    }

    fn touch_queues(&self, from: usize, kind: usize, input: &mut Input) {
        let (end, _) = &self.ends[from][kind];
        let mut descriptors: [u8; 64] = end.efa.ram.read(end.receive_queue);
        input.spoil(&mut descriptors, &self.known);
        end.efa.ram.write(end.receive_queue, &descriptors);
        let (register, any) = (4 * input.below(32) as u64, 4 * input.below(4096) as u64);
        let offset = input.pick(&[end.send_doorbell, end.receive_doorbell, register, any]);
        end.efa.write(
            offset,
            input.any::<u32>().rotate_right(input.below(32) as u32) >> input.pick(&[0, 26]),
        );
    }

    fn post(&mut self, from: usize, kind: usize, input: &mut Input) {
        let length = input.pick(&[8, 0, 200, 8192, 8193, 600_000]);
        let (there, _) = &mut self.ends[1 - from][kind];
        let theirs = there.buffer(0, length);
        if input.below(4) < 3 {
            there.receive(input.any(), there.buffer(0, input.pick(&[9000, 100])));
        }
        let (here, peer) = &mut self.ends[from][kind];
        let own = here.buffer(0, length);
        let mut work = input.pick(&[
            Work::send(own),
            Work::send(own).immediate(1),
            Work::inline(b"inline"),
            Work::write(own, theirs),
            Work::write(own, theirs).immediate(1),
            Work::read(own, theirs),
        ]);
        work = work.to(*peer);
        if input.below(3) == 2 {
            input.spoil(&mut work.0, &self.known);
        }
        here.post(work);
    }

    fn carry(&self, input: &mut Input) {
        let networks = self.ends.each_ref().map(|ends| ends[0].0.efa.network());
        for from in [0, 1].repeat(ROUNDS) {
            let (sender, receiver) = (networks[from], networks[1 - from]);
            sender.step();
            let mut frames = sender.take_frames(sender.cable());
            if !frames.is_empty() {
                let chosen = input.below(frames.len());
                match input.below(6) {
                    1 => drop(frames.remove(chosen)),
                    2 => frames.push(frames[chosen].clone()),
                    3 => frames.rotate_left(chosen),
                    4 | 5 => {
                        input.spoil(frames[chosen].get_mut(BTH_START..).unwrap_or_default(), &[])
                    }
                    _ => {}
                }
            }
            let cable = receiver.cable();
            frames
                .iter()
                .for_each(|frame| _ = receiver.engine().inject(cable, receiver.now(), frame));
        }
        let pause = Duration::from_micros(input.pick(&[0, 60, 5000, 1_000_000]));
        networks.iter().for_each(|network| network.set_time(network.now() + pause));
    }
}
