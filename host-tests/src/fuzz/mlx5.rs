//! What a guest or a peer can do to an mlx5 NIC. Each call is one step.

use std::ops::Range;

use mlx5_layout::{command_in, object};

use super::input::Input;
use super::rig::{REGION_SIZE, Rig, frame_start};
use crate::cable::Packet;
use crate::driver::Driver;
use crate::key::Piece;

const OPCODES: [Range<u16>; 14] = [
    0x100..0x10c,
    0x200..0x208,
    0x301..0x304,
    0x400..0x404,
    0x500..0x50f,
    0x600..0x602,
    0x703..0x71a,
    0x750..0x774,
    0x780..0x786,
    0x800..0x829,
    0x900..0x919,
    0x92f..0x942,
    0xa00..0xa0b,
    0xb0d..0xb0f,
];
const REGISTERS: [u64; 8] = [0, 0x10, 0x14, 0x18, 0x200, 0x1000, 0x1004, 0x1010];
const DOORBELLS: [u64; 9] = [0x20, 0x24, 0x40, 0x48, 0x600, 0x800, 0x804, 0x808, 0x900];

pub fn abuse_commands(rig: &mut Rig, input: &mut Input) {
    let driver = rig.ends[0].driver.clone();
    match input.below(16) {
        0 => {
            let bytes: [u8; 8] = input.any();
            let offset =
                if input.any() { input.pick(&REGISTERS) } else { input.any::<u32>().into() };
            driver.write_bar(offset, &bytes[..input.pick(&[4, 8, 1, 3])]);
        }
        1 => {
            let (network, offset) = (driver.network(), input.any::<u32>() >> input.below(32));
            let into = &mut [0; 8][..input.pick(&[4, 8, 1, 3])];
            network.engine().nic(driver.nic()).read_bar(network.now(), 0, offset.into(), into);
        }
        2 => ring_wrongly(rig, input),
        3 => rig.post(input),
        4 => rig.run(input),
        _ => give_odd_command(&driver, &rig.known, input),
    }
}

/// It starts from one that the driver has given.
pub fn give_odd_command(driver: &Driver, known: &[u32], input: &mut Input) {
    let choice = input.below(11);
    let (mut examples, opcodes) =
        (driver.0.commands.last_inputs(), &OPCODES[input.below(OPCODES.len())]);
    let any_opcode = opcodes.start + input.below(opcodes.len()) as u16;
    let (opcode, mut command) = examples.swap_remove(input.below(examples.len()));
    let opcode = if choice < 5 { opcode } else { any_opcode };
    if choice >= 8 {
        command.fill(0);
    }
    command.resize(input.pick(&[command.len(), 0x10, 0x140, 0x1010]), 0);
    if input.any() {
        object::NUMBER.set(&mut command, input.pick(known));
    }
    command_in::UID.set(&mut command, input.pick(&[0, 0, 1, 2]));
    input.spoil(&mut command, known);
    let spoils_slot = input.below(16) == 15;
    let output_size = input.pick(&[0x1010, 0x110, 0x10]);
    driver.0.commands.submit(&driver.0.function, opcode, &command, output_size, |slot| {
        if spoils_slot {
            input.spoil(slot, &[]);
        }
    });
}

fn ring_wrongly(rig: &Rig, input: &mut Input) {
    let mut bytes = [0; 8];
    input.spoil(&mut bytes, &rig.known);
    rig.ends[0].driver.write_uar(input.pick(&DOORBELLS), &bytes[..input.pick(&[8, 4])]);
}

pub fn abuse_work(rig: &mut Rig, input: &mut Input) {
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
            match input.below(8) {
                0 => _ = packets.remove(at),
                1 => packets.push(packets[at].clone()),
                2 => packets.swap(0, at),
                3 => packet.0[bth] = input.any(),
                4 => packet.0.resize(14 + input.below(600), 0),
                5 => input.spoil(&mut packet.0, &[]),
                6 => packets.push(Packet([frame_start(input), vec![0; 100]].concat())),
                _ => input.spoil(&mut packet.0[headers], &rig.known),
            }
        }
        packets.iter().take(2).for_each(|packet| {
            drop(wasmnic::decode_frame(wasmnic::LinkLayer::Ethernet, &packet.0))
        });
    });
}
