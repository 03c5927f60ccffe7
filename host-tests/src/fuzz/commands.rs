//! Odd commands, register accesses and doorbells for an mlx5 NIC.

use std::ops::Range;

use mlx5_layout::{access_register_in, command_in, object};
use wasmnic::CapabilityAccess;

use super::input::Input;
use super::rig::Rig;
use super::stage::{Scene, Stage};
use crate::driver::Driver;
use crate::opcode::ACCESS_REG;

const OPCODES: [Range<u16>; 16] = [
    0x100..0x115,
    0x200..0x208,
    0x301..0x304,
    0x400..0x404,
    0x500..0x50f,
    0x600..0x602,
    0x703..0x71a,
    0x740..0x774,
    0x780..0x786,
    0x800..0x829,
    0x842..0x843,
    0x900..0x91a,
    0x92f..0x942,
    0xa00..0xa0b,
    0xb0d..0xb0f,
    // QUERY_HCA_CAP once more, for its many pages.
    0x100..0x101,
];
/// The first of each block of the numbers that ACCESS_REG takes.
const REGISTER_BLOCKS: [u16; 9] =
    [0x4000, 0x5000, 0x5020, 0x5060, 0x6000, 0x7000, 0x9000, 0x9060, 0xb000];
const REGISTER_BYTES: usize = 0x200;
const BAR_REGISTERS: [u64; 8] = [0, 0x10, 0x14, 0x18, 0x200, 0x1000, 0x1004, 0x1010];
const DOORBELLS: [u64; 9] = [0x20, 0x24, 0x40, 0x48, 0x600, 0x800, 0x804, 0x808, 0x900];

pub fn scene(stage: &Stage) -> Scene {
    Rig::scene(stage, abuse, false)
}

pub fn abuse(rig: &mut Rig, input: &mut Input) {
    let driver = rig.ends[0].driver.clone();
    let (network, nic) = (driver.network(), driver.nic());
    match input.below(16) {
        0 => {
            let bytes: [u8; 8] = input.any();
            let offset =
                if input.any() { input.pick(&BAR_REGISTERS) } else { input.any::<u32>().into() };
            driver.write_bar(offset, &bytes[..input.pick(&[4, 8, 1, 3])]);
        }
        1 => {
            let offset = input.any::<u32>() >> input.below(32);
            let into = &mut [0; 8][..input.pick(&[4, 8, 1, 3])];
            network.engine().nic(nic).read_bar(network.now(), 0, offset.into(), into);
        }
        2 => ring_wrongly(rig, input),
        3 => rig.post(input),
        4 => rig.run(input),
        5 => {
            let access =
                CapabilityAccess { capability: 0, offset: 4 * input.below(8) as u8, size: 4 };
            let value = input.any::<u32>().rotate_right(input.below(32) as u32);
            network.engine().nic(nic).write_capability(network.now(), access, value);
            network.engine().nic(nic).read_capability(network.now(), access);
        }
        6 | 7 => change_register(&driver, input),
        _ => give_odd_command(&driver, &mut rig.known, input),
    }
}

/// It starts from one that the driver has given. What it makes becomes `known`.
pub fn give_odd_command(driver: &Driver, known: &mut Vec<u32>, input: &mut Input) {
    let (choice, opcodes) = (input.below(11), &OPCODES[input.below(OPCODES.len())]);
    let any_opcode = opcodes.start + input.below(opcodes.len()) as u16;
    let (opcode, mut command) = driver.0.commands.last_input(|count| input.below(count));
    let opcode = if choice < 5 { opcode } else { any_opcode };
    if choice >= 8 {
        command.fill(0);
        command_in::OP_MOD.set(&mut command, input.any::<u8>().saturating_sub(128).into());
    }
    command.resize(input.pick(&[command.len(), 0x10, 0x140, 0x1010]), 0);
    if input.any() {
        object::NUMBER.set(&mut command, input.pick(known));
    }
    command_in::UID.set(&mut command, input.pick(&[0, 0, 1, 2]));
    input.spoil(&mut command, known);
    let spoils_slot = input.below(16) == 15;
    let output_size = input.pick(&[0x110, 0x10, 0x1010]);
    let state = &driver.0;
    state.commands.submit(&state.function, opcode, &command, output_size, |slot| {
        if spoils_slot {
            input.spoil(slot, &[]);
        }
    });
    known.extend(state.commands.short_answer(&state.function).map(|it| object::NUMBER.get(&it)));
}

/// Reads one, and writes it back with a few changes.
fn change_register(driver: &Driver, input: &mut Input) {
    let (commands, function) = (&driver.0.commands, &driver.0.function);
    let id = input.pick(&REGISTER_BLOCKS) + input.below(32) as u16;
    let mut command = vec![0; access_register_in::SIZE + REGISTER_BYTES];
    for is_read in [true, false] {
        command_in::OP_MOD.set(&mut command, is_read.into());
        access_register_in::REGISTER_ID.set(&mut command, id);
        input.spoil(&mut command[access_register_in::SIZE..], &[]);
        commands.submit(function, ACCESS_REG, &command, command.len(), |_| {});
        let answer = commands.mailboxes(function, REGISTER_BYTES);
        command[access_register_in::SIZE..].copy_from_slice(&answer);
    }
}

pub fn ring_wrongly(rig: &Rig, input: &mut Input) {
    let mut bytes = [0; 8];
    input.spoil(&mut bytes, &rig.known);
    rig.ends[0].driver.write_uar(input.pick(&DOORBELLS), &bytes[..input.pick(&[8, 4])]);
}
