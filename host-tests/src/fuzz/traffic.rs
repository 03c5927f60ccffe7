//! Odd work entries and odd frames for two mlx5 NICs.

use super::commands::ring_wrongly;
use super::input::Input;
use super::rig::{REGION_SIZE, Rig, frame_start};
use super::stage::{Scene, Stage};
use crate::cable::Packet;
use crate::key::Piece;

pub fn work(stage: &Stage) -> Scene {
    Rig::scene(stage, abuse_work, false)
}

pub fn frames(stage: &Stage) -> Scene {
    Rig::scene(stage, abuse_frames, true)
}

fn abuse_work(rig: &mut Rig, input: &mut Input) {
    let (at, qp) = (input.below(2), input.below(6));
    match input.below(10) {
        0 => ring_wrongly(rig, input),
        1 => {
            let (end, mut bytes) = (&rig.ends[at], [0; 64]);
            let address = input.pick(&end.qps[qp].places()) + 64 * input.below(3) as u64;
            end.driver.ram().read_into(address, &mut bytes);
            input.spoil(&mut bytes, &rig.known);
            end.driver.ram().write(address, &bytes);
            end.qps[qp].ring_doorbell();
        }
        2 => {
            let sound = rig.ends[at].region.piece(0, REGION_SIZE);
            let key = input.pick(&rig.known);
            let (address, length) = (input.pick(&[sound.address, 0, u64::MAX - 7]), input.any());
            rig.ends[at].receive(qp, Piece { key, address, length });
        }
        3 => {
            let (end, pages) = (&rig.ends[at], input.below(16) as u64);
            let address = input.pick(&[end.region.address, end.qps[qp].places()[0]]);
            end.driver
                .network()
                .engine()
                .nic(end.driver.nic())
                .memory()
                .unmap(address, pages << 12);
        }
        4 => rig.post(input),
        5 | 6 => rig.run(input),
        _ => {
            let mut work = rig.request(at, qp, input);
            input.spoil(work.bytes_mut(), &rig.known);
            rig.ends[at].qps[qp].send(work);
        }
    }
}

pub fn abuse_frames(rig: &mut Rig, input: &mut Input) {
    (0..=input.below(3)).for_each(|_| rig.post(input));
    rig.carry(input, |packets, input| {
        while !packets.is_empty() && input.any() {
            let at = input.below(packets.len());
            let packet = &mut packets[at];
            let bth = packet.bth_start().min(packet.0.len() - 1);
            let headers = bth..packet.0.len().min(bth + 48);
            match input.below(9) {
                0 => _ = packets.remove(at),
                1 => packets.push(packets[at].clone()),
                2 => packets.swap(0, at),
                3 => packet.0[bth] = input.any(),
                4 => packet.0.resize(14 + input.below(600), 0),
                5 => input.spoil(&mut packet.0, &[]),
                6 => packets.push(Packet([frame_start(input), vec![0; 100]].concat())),
                // Congestion was met, in either version's traffic class.
                7 => packet
                    .0
                    .iter_mut()
                    .skip(15)
                    .take(1)
                    .for_each(|it| *it |= if rig.ipv6 { 0x30 } else { 3 }),
                _ => input.spoil(&mut packet.0[headers], &rig.known),
            }
        }
        packets.iter().take(2).for_each(|packet| {
            drop(wasmnic::decode_frame(wasmnic::LinkLayer::Ethernet, &packet.0))
        });
    });
}
