//! Plugins that call their imports with anything. They may crash, and nothing else may.

use std::env;
use std::time::Duration;

use wasmnic::{LinkLayer, NicId, NicSpec, PluginKind, PluginSpec};
use wasmnic_spec::roce::bth;

use super::input::Input;
use super::rig::{End, RELIABLE, Rig, frame_start};
use super::stage::{Scene, Stage, expect_no_crash};
use crate::cable::Packet;
use crate::function::Function;
use crate::network::Network;
use crate::test_plugin::test_plugin;
use crate::work::Work;

/// As `test-odd-transport` declares them.
const DICE_OPCODE: u8 = 0xff;
const DICE_BYTES: usize = 52;

fn with_odd(kind: PluginKind, mut spec: NicSpec) -> NicSpec {
    let file = test_plugin(&env::current_exe().unwrap(), &format!("odd_{kind}"));
    let wasm = std::fs::read(file).unwrap().into();
    *spec.plugin_mut(kind) = PluginSpec { label: "odd".into(), wasm, parameters: Vec::new() };
    spec
}

fn has_crashed(network: &Network) -> bool {
    let crashes = network.engine().crashes();
    assert!(crashes.iter().all(|cause| cause.contains("plugin `odd`")), "{crashes:?}");
    !crashes.is_empty()
}

/// On Ethernet, as an eswitch's manager, and on InfiniBand.
pub fn of_device(stage: &Stage) -> Scene {
    let mut spec = with_odd(PluginKind::Device, stage.spec(0, "mlx5"));
    match stage.variant {
        1 => spec.kin.subfunctions = 2,
        2 => spec.link_layer = LinkLayer::Infiniband,
        _ => {}
    }
    let network = stage.alone(spec);
    let function = Function::in_engine(&network, NicId(0));
    let cable = (stage.variant != 2).then(|| network.cable());
    let frame = [frame_start(&mut Input::new(&[])), vec![0; 100]].concat();
    network.settle();

    Box::new(move |bytes| {
        function.ram.write(0, bytes);
        function.write_bar(0, &(bytes.len() as u32).to_le_bytes());
        // Each uses up some dice, unless the device has vanished.
        for turn in 0..=bytes.len() {
            let has_dice = function.read_bar::<4>(0) != [0; 4];
            if let Some(cable) = cable.filter(|_| turn % 4 == 3) {
                network.take_frames(cable);
                network.engine().inject(cable, network.now(), &frame);
            }
            (0..2).for_each(|_| _ = network.step());
            network.set_time(network.now() + Duration::from_micros(100));
            if has_crashed(&network) || !has_dice {
                break;
            }
        }
        let has_vanished = network.engine().nic(NicId(0)).has_vanished();
        if !has_vanished {
            network.objects(NicId(0), None);
        }
    })
}

pub fn of_transport(stage: &Stage) -> Scene {
    let specs = [stage.spec(0, "mlx5"), with_odd(PluginKind::Transport, stage.spec(1, "mlx5"))];
    let networks = specs.map(|spec| stage.alone(spec));
    let mut rig = Rig::new(&networks, stage.variant);
    let [own, theirs] = rig.ends.each_ref().map(|end| end.region.piece(0, 8));
    rig.ends[0].qps[RELIABLE].send(Work::write(own, theirs));
    let sample = rig.cable.take(0).remove(0);
    rig.cable.give(1, [&sample]);
    rig.cable.flush();

    Box::new(move |bytes| {
        let (dice, script) = bytes.split_at(bytes.len() / 2);
        for dice in dice.chunks(DICE_BYTES) {
            rig.cable.give(1, [&carrying(&sample, dice)]);
            networks[1].step();
        }
        let input = &mut Input::new(script);
        rig.run(input);
        while !has_crashed(&networks[1]) && !input.is_empty() {
            rig.post(input);
            rig.run(input);
        }
        expect_no_crash(&networks[0]);
        rig.ends.iter().for_each(End::expect_whole_fences);
    })
}

fn carrying(sample: &Packet, dice: &[u8]) -> Packet {
    use wasmnic_spec::inet::{ethernet, ipv4, udp};
    let start = sample.bth_start();
    let mut frame = [&sample.0[..start + bth::SIZE], dice].concat();
    frame.resize(start + bth::SIZE + DICE_BYTES + size_of::<u32>(), 0);
    bth::OPCODE.set(&mut frame[start..], DICE_OPCODE);
    let ip_length = (frame.len() - ethernet::SIZE) as u16;
    udp::LENGTH.set(&mut frame[start - udp::SIZE..], ip_length - ipv4::SIZE as u16);
    let ip = &mut frame[ethernet::SIZE..][..ipv4::SIZE];
    ipv4::TOTAL_LENGTH.set(ip, ip_length);
    Packet(frame)
}
