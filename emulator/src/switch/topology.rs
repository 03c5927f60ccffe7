//! Several switches and the cables between them. Frames take the shortest ways, spread by their
//! flows, so loops do no harm.

use std::collections::VecDeque;

use smallvec::SmallVec;
use twox_hash::XxHash64;

use super::link::LinkSpec;
use crate::base::ids::PortId;

/// Switches are named by their positions in `switches`.
#[derive(Clone, Debug, Default)]
pub struct FabricSpec {
    pub switches: Vec<String>,
    /// The switch of each NIC and outside port, in the order in which they were added.
    pub homes: Vec<usize>,
    pub cables: Vec<CableSpec>,
}

#[derive(Clone, Debug)]
pub struct CableSpec {
    /// Each a switch, and the name of its port.
    pub ends: [(usize, String); 2],
    pub link: Option<LinkSpec>,
}

pub struct Topology {
    names: Vec<String>,
    /// For each switch and each other: the ports that lead there soonest.
    ways: Vec<SmallVec<[PortId; 2]>>,
}

impl Default for Topology {
    fn default() -> Self {
        Self::new(vec!["switch".into()])
    }
}

impl Topology {
    pub fn new(names: Vec<String>) -> Self {
        Self { names, ways: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, switch: usize) -> &str {
        &self.names[switch]
    }

    /// Takes each port that is up and leads to another switch, after its own and that one.
    pub fn find_ways(&mut self, trunks: impl Iterator<Item = (usize, usize, PortId)>) {
        let count = self.names.len();
        let mut leading_to = vec![Vec::new(); count];
        trunks.for_each(|(from, to, port)| leading_to[to].push((from, port)));
        self.ways = vec![SmallVec::new(); count * count];
        for goal in 0..count {
            let (mut distances, mut frontier) = (vec![None; count], VecDeque::from([(goal, 0)]));
            distances[goal] = Some(0);
            while let Some((nearer, distance)) = frontier.pop_front() {
                for &(from, port) in &leading_to[nearer] {
                    if distances[from].is_none() {
                        frontier.push_back((from, distance + 1));
                    }
                    if *distances[from].get_or_insert(distance + 1) == distance + 1 {
                        self.ways[from * count + goal].push(port);
                    }
                }
            }
        }
    }

    pub fn exit(&self, from: usize, to: usize, flow: u64) -> Option<PortId> {
        let ways = &self.ways[from * self.names.len() + to];
        // With one hash for all, the switches of a tier would all make the same choice.
        let hash = XxHash64::oneshot(from as u64, &flow.to_le_bytes());
        ways.get(hash.checked_rem(ways.len() as u64)? as usize).copied()
    }
}
