//! Packets that the transport has asked to see again later.

use std::collections::BTreeMap;

use super::packet::Packet;
use crate::base::ids::Qpn;
use crate::base::limits;

/// A queue pair, and the first PSN of a run.
pub type Place = (Qpn, u32);

#[derive(Default)]
pub struct Held {
    /// The packets of each, last first.
    runs: BTreeMap<Place, Vec<Packet>>,
    /// Including those that the current step has been promised room for.
    packets: usize,
}

impl Held {
    /// Makes room for a run, in place of one with the same start.
    pub fn reserve(&mut self, place: Place, packets: usize) -> bool {
        self.take(place);
        let fits = self.packets + packets <= limits::HELD_PACKETS;
        self.packets += if fits { packets } else { 0 };
        fits
    }

    pub fn keep(&mut self, place: Place, packet: Packet) {
        self.runs.entry(place).or_default().push(packet);
    }

    pub fn take(&mut self, place: Place) -> Vec<Packet> {
        let run = self.runs.remove(&place).unwrap_or_default();
        self.packets -= run.len();
        run
    }

    pub fn forget(&mut self, qp: Qpn) {
        let runs = self.runs.extract_if((qp, 0)..=(qp, u32::MAX), |_, _| true);
        self.packets -= runs.map(|(_, run)| run.len()).sum::<usize>();
    }
}
