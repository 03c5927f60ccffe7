//! Finds the few rules that may match a frame, so that all the others cost it nothing.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmnic_spec::roce::bth;

use crate::base::ids::PortId;
use crate::fault::WireFault;
use crate::net::{Frame, LinkLayer};

/// With the most rules, their lists take 24 MiB.
const FLOWS: usize = 2048;

/// A sender, and the opcode and destination of an RDMA packet.
type Flow = (PortId, Option<(u8, u32)>);

/// For each flow, the positions of its rules behind the PSN that each wants, in order.
#[derive(Default)]
pub struct Shortlists(FxHashMap<Flow, Vec<(Option<u32>, u32)>>);

impl Shortlists {
    /// The rules have changed.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Positions among `faults`, ascending.
    #[inline]
    pub fn of<'a>(
        &mut self,
        (link_layer, frame): (LinkLayer, &Frame),
        sender: &str,
        faults: impl Iterator<Item = &'a WireFault>,
    ) -> SmallVec<[u32; 4]> {
        let base =
            link_layer.bth_start(frame).and_then(|start| frame.get(start..start + bth::SIZE));
        let roce = base.map(|base| (bth::OPCODE.get(base), bth::DESTINATION_QP.get(base)));
        if self.0.len() == FLOWS {
            self.clear();
        }
        let list = self.0.entry((frame.sender(), roce)).or_insert_with(|| {
            let possible = faults.zip(0..).filter(|(fault, _)| fault.may_match(sender, roce));
            let mut list =
                Vec::from_iter(possible.map(|(fault, position)| (fault.psn(), position)));
            list.sort_unstable();
            list
        });

        let wanting = |psn| {
            let rest = &list[list.partition_point(|&(wanted, _)| wanted < psn)..];
            rest.iter()
                .take_while(move |&&(wanted, _)| wanted == psn)
                .map(|&(_, position)| position)
        };
        let mut positions = SmallVec::from_iter(wanting(None));
        positions.extend(base.into_iter().flat_map(|base| wanting(Some(bth::PSN.get(base)))));
        positions.sort_unstable();
        positions
    }
}
