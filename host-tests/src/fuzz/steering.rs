//! An eswitch whose manager gives odd rules, with frames from all sides.

use mlx5_layout::*;

use super::commands::give_odd_command;
use super::input::Input;
use super::rig::frame_start;
use super::stage::{Scene, Stage, steps};
use crate::eswitch::Eswitch;
use crate::opcode::*;
use crate::work::Work;

const VPORTS: [u16; 4] =
    [Eswitch::FIRST_SUBFUNCTION, Eswitch::FIRST_SUBFUNCTION + 1, Eswitch::UPLINK, 0];
/// A broadcast storm would never settle.
const ROUNDS: usize = 4;

pub fn scene(stage: &Stage) -> Scene {
    let network = stage.network();
    let (eswitch, cable) = (Eswitch::new(&network, 2), network.cable());
    VPORTS[..2].iter().for_each(|&vport| eswitch.set_open(vport, true));
    eswitch.route(0, 0, VPORTS[1]);
    let (manager, sender) = (eswitch.manager.clone(), &eswitch.subfunctions[0]);
    let (cq, region) = (sender.create_cq(6), sender.register(4096));
    let mut queue = sender.create_ethernet_queues(&cq);
    let mut known = Vec::from_iter((0..4).chain(VPORTS.map(u32::from)));
    known.push(manager.allocate(ALLOC_FLOW_COUNTER));

    steps([network.clone()], move |input| {
        let frame = [frame_start(input), vec![0; 100]].concat();
        match input.below(8) {
            0 => _ = network.engine().inject(cable, network.now(), &frame),
            1 => {
                region.write(0, &frame);
                queue.send(Work::frame(region.piece(0, frame.len()), 0));
            }
            2 => known.extend(add_edit(&eswitch, &frame, input)),
            3 | 4 => add_rule(&eswitch, &known, input),
            5 => _ = network.objects(manager.nic(), None),
            _ => give_odd_command(&manager, &mut known, input),
        }
        (0..ROUNDS).for_each(|_| _ = network.step());
        network.take_frames(cable);
        cq.poll();
    })
}

/// A header rewrite or a reformat.
fn add_edit(eswitch: &Eswitch, frame: &[u8], input: &mut Input) -> Option<u32> {
    const FDB: u8 = 4;
    if input.any() {
        let mut command = vec![0; alloc_modify_header_context_in::SIZE + set_action_in::SIZE];
        alloc_modify_header_context_in::TABLE_TYPE.set(&mut command, FDB);
        alloc_modify_header_context_in::NUM_OF_ACTIONS.set(&mut command, 1);
        let action = &mut command[alloc_modify_header_context_in::SIZE..];
        set_action_in::ACTION_TYPE.set(action, input.pick(&[1, 2, 3]));
        set_action_in::FIELD.set(action, input.below(0x60) as u16);
        set_action_in::OFFSET.set(action, input.pick(&[0, 0, 3, 31]));
        set_action_in::LENGTH.set(action, input.pick(&[0, 8, 1, 16]));
        set_action_in::DATA.set(action, input.any());
        return submit(eswitch, ALLOC_MODIFY_HEADER_CONTEXT, &command);
    }
    let header = &frame[..input.pick(&[50, 14, 42, 18, 128, 1]).min(frame.len())];
    let start = alloc_packet_reformat_context_in::REFORMAT_DATA.byte_offset();
    let mut command = [&vec![0; start], header, &[0; 4]].concat();
    alloc_packet_reformat_context_in::REFORMAT_TYPE
        .set(&mut command, input.pick(&[0, 1, 2, 3, 4, 0xf, 0x10]));
    alloc_packet_reformat_context_in::REFORMAT_DATA_SIZE.set(&mut command, header.len() as u16);
    submit(eswitch, ALLOC_PACKET_REFORMAT_CONTEXT, &command)
}

/// In place of the rule that all frames meet.
fn add_rule(eswitch: &Eswitch, known: &[u32], input: &mut Input) {
    let mut command = eswitch.rule(0, 0, input.pick(&VPORTS));
    command_in::OP_MOD.set(&mut command, 1);
    let context = set_fte_in::FLOW_CONTEXT.of_mut(&mut command);
    flow_context::MODIFY_HEADER_ID.set(context, input.pick(known));
    flow_context::PACKET_REFORMAT_ID.set(context, input.pick(known));
    let actions = flow_context::ACTION.of_mut(context);
    for _ in 0..input.below(3) {
        actions[actions.len() - 1 - input.below(2)] ^= 1 << input.below(8);
    }
    submit(eswitch, SET_FLOW_TABLE_ENTRY, &command);
}

/// It does not wait, since an odd command may have taken the command queue away.
fn submit(eswitch: &Eswitch, opcode: u16, command: &[u8]) -> Option<u32> {
    let state = &eswitch.manager.0;
    state.commands.submit(&state.function, opcode, command, object::SIZE, |_| {});
    state.commands.short_answer(&state.function).map(|it| object::NUMBER.get(&it))
}
