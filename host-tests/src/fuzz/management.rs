//! An InfiniBand subnet whose manager sends odd datagrams, with traffic in between.

use mlx5_layout::{mad_ifc_in, mad_ifc_out};
use wasmnic::{LinkLayer, decode_frame};
use wasmnic_spec::infiniband::PERMISSIVE_LID;
use wasmnic_spec::management::{ATTRIBUTE_START, ATTRIBUTES};

use super::input::Input;
use super::stage::{Scene, Stage, steps};
use crate::endpoint::Endpoint;
use crate::network::Network;
use crate::opcode::MAD_IFC;
use crate::queue_pair::Link;
use crate::subnet::{Mad, attribute_of, packet, request};
use crate::work::Work;

const PATHS: [&[u8]; 4] = [&[1], &[1, 2], &[1, 1], &[1, 9]];
const LIDS: [u16; 6] = [2, 1, 0, 3, 0xc000, PERMISSIVE_LID];

pub fn scene(stage: &Stage) -> Scene {
    let network = stage.network();
    let drivers = network.add_subnet::<2>();
    let (mut here, there) = Endpoint::pair(&drivers[0], &drivers[1], Link::default());
    steps([network.clone()], move |input| {
        let path = input.pick(&PATHS);
        let mad = odd_datagram(&network, path, input);
        match input.below(5) {
            0 => {
                let mut command = [0; mad_ifc_in::SIZE];
                mad_ifc_in::PORT.set(&mut command, 1);
                *mad_ifc_in::MAD.of_mut(&mut command) = mad;
                _ = drivers[input.below(2)].try_command(MAD_IFC, &command, mad_ifc_out::SIZE);
            }
            1 => {
                let mut packet = packet(&mad, (input.pick(&LIDS), input.pick(&LIDS)));
                input.spoil(&mut packet, &[]);
                packet.truncate(input.pick(&[usize::MAX, usize::MAX, 14, 30, 100]));
                drop(decode_frame(LinkLayer::Infiniband, &packet));
                network.exchange(&packet);
            }
            2 => {
                here.qp.send(Work::write(here.region.piece(0, 9000), there.region.piece(0, 9000)));
                network.step();
                here.cq.poll();
            }
            _ => _ = network.ask(path, mad),
        }
    })
}

/// A Get, or a Set of what the agent has now with a few changes.
fn odd_datagram(network: &Network, path: &[u8], input: &mut Input) -> Mad {
    let (class, id, _) = &ATTRIBUTES[input.below(ATTRIBUTES.len())];
    let modifier = input.pick(&[0, 1, 2, 0x1_0000, 0x3000_0000, u32::MAX]);
    let mut mad = request(*class, *id, modifier, None);
    if input.below(4) < 3 {
        let present = network.ask(path, mad).unwrap_or(mad);
        mad = request(*class, *id, modifier, Some(attribute_of(&present)));
        input.spoil(&mut mad[ATTRIBUTE_START..], &[]);
    }
    if input.below(4) == 3 {
        input.spoil(&mut mad, &[]);
    }
    mad
}
