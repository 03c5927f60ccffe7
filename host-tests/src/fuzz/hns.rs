//! An hns NIC whose queue pair is connected to itself, and what a guest can do to it.

use std::time::Duration;

use hns_layout::mailbox_opcode::*;
use hns_layout::*;
use wasmnic::{NicSpec, PortId};

use super::input::Input;
use super::rig::frame_start;
use super::stage::{Scene, Stage, steps};
use crate::hns::{Congestion, Data, Hns, HnsQp, Rings};
use crate::network::Network;

const QP: u32 = 8;
const FAST_KEY: u32 = 0x200;
/// Where the blocks of registers start.
const BLOCKS: [u64; 8] =
    [0x8_0000, 0x8_0040, 0x8_0080, 0x2_0000, 0x2_0a00, 0x2_7000, 0x7000, 0x1_3000];

pub fn scene(stage: &Stage) -> Scene {
    // With all the congestion plugins that the device asks for.
    let NicSpec { name, mac, device, icrc, .. } = stage.spec(0, "hns");
    let network =
        stage.alone(NicSpec { icrc, ..NicSpec::with_device(&name, mac, device).unwrap() });
    let mut rig = HnsRig::new(&network, stage.variant == 1);
    steps([network], move |input| rig.abuse(input))
}

struct HnsRig {
    hns: Hns,
    port: PortId,
    qp: HnsQp,
    rings: Rings,
}

impl HnsRig {
    fn new(network: &Network, is_unlimited: bool) -> Self {
        let nic = network.engine().find_nic("nic").unwrap();
        let hns = Hns::probe(network, nic, 1);
        let mut qp = HnsQp::new(&hns, QP);
        assert!(qp.connect(&hns, &hns, Congestion { is_unlimited, ..Default::default() }));
        let mut context = [0; mpt::SIZE];
        mpt::ST.set(&mut context, 2);
        mpt::FRE.set(&mut context, true);
        hns.mail(CREATE_MPT, FAST_KEY >> 8, &context).unwrap();
        Self { rings: hns.open_rings(), hns, port: network.cable(), qp }
    }

    fn abuse(&mut self, input: &mut Input) {
        let Self { hns, port, qp, rings } = self;
        // The fields are little-endian.
        let known = [QP, Hns::KEY, FAST_KEY, hns.region as u32].map(u32::swap_bytes);
        match input.below(15) {
            14 => super::control::request(hns.network(), &known, input),
            0 => {
                let register = input.pick(&BLOCKS) + 4 * input.below(8) as u64;
                hns.read(register);
                hns.write(register, input.any::<u32>() >> input.below(32));
            }
            1 => {
                let mut doorbell = [input.pick(&[1, 8, 9]), 0, 0, input.below(6) as u8, 1, 0, 0, 0];
                input.spoil(&mut doorbell, &known);
                hns.write_bytes(input.pick(&[0x230, 0x238]), &doorbell);
            }
            2 | 3 => {
                let opcodes = input.pick(&[ethernet_opcode::ALL, roce_opcode::ALL]);
                let mut parts = vec![Data::default(); 1 + input.below(8)];
                input.spoil(parts.as_flattened_mut(), &known);
                _ = hns.command(opcodes[input.below(opcodes.len())].number, input.any(), &parts);
            }
            4..=6 => self.mail(input, &known),
            7 | 8 => {
                let (opcode, length) = (input.below(12) as u8, input.pick(&[8, 0, 200, 9000]));
                let mut entry = HnsQp::entry(opcode, hns, hns, length);
                rc_send_wqe::INLINE.set(&mut entry, input.below(4) == 3);
                input.spoil(&mut entry, &known);
                qp.receive(hns, input.pick(&[10_000, 100]));
                qp.send(hns, &entry);
            }
            9 => {
                let mut frame = frame_start(input);
                frame.resize(input.pick(&[200, 14, 1500, 9000]), 0);
                rings.send(hns, &frame, |entry| input.spoil(entry, &known));
            }
            10 => {
                let mut frame = frame_start(input);
                frame.resize(input.pick(&[200, 14, 1500, 9000]), 0);
                hns.network().engine().inject(*port, hns.network().now(), &frame);
            }
            _ => {
                (0..4).for_each(|_| _ = hns.network().step());
                hns.network().take_frames(*port);
                (0..32).map_while(|_| hns.poll()).for_each(drop);
                hns.network().set_time(hns.network().now() + Duration::from_micros(500));
            }
        }
    }

    /// A sound context for the opcode, perhaps spoilt, and a mask that lets all of it in.
    fn mail(&self, input: &mut Input, known: &[u32]) {
        let (hns, object) = (&self.hns, input.pick(&[QP, 1, 2, 0, 4, 9]));
        let opcode = mailbox_opcode::ALL[input.below(mailbox_opcode::ALL.len())].number;
        let mut context = match input.pick(&[opcode, MODIFY_QPC]) {
            CREATE_MPT => hns.key_context(object << 8).to_vec(),
            CREATE_CQC | MODIFY_CQC => hns.cq_context().to_vec(),
            CREATE_AEQC | CREATE_CEQC => hns.eq_context().to_vec(),
            MODIFY_QPC => {
                let mut context = self.qp.context;
                qpc::QP_ST.set(&mut context, input.below(8) as u8);
                qpc::TST.set(&mut context, input.pick(&[0, 3, 5]));
                qpc::SRQ_EN.set(&mut context, input.below(4) == 3);
                input.spoil(&mut context, known);
                hns.mail(MODIFY_QPC, object, [context, [0; _]].as_flattened());
                return;
            }
            _ => vec![0; srqc::SIZE],
        };
        input.spoil(&mut context, known);
        context.resize(2 * context.len(), 0);
        hns.mail(opcode, object, &context);
    }
}
