//! Two SRD queue pairs on NICs of their own, each with an address handle for the other.

use mlx5_driver::Network;
use mlx5_driver::efa::layout::qp_type;
use mlx5_driver::efa::{Efa, Endpoint, Peer};

use crate::inputs::pairs;

pub struct Pair {
    pub network: Network,
    pub here: Endpoint,
    pub there: Endpoint,
    /// From here to there.
    pub peer: Peer,
}

impl Pair {
    pub fn new() -> Self {
        Self::with_transport("")
    }

    pub fn with_transport(parameters: &str) -> Self {
        let network = Network::new();
        let [here, there] = [0, 1].map(|index| {
            let mut spec = Efa::spec(index);
            spec.transport.parameters = pairs(parameters);
            Endpoint::new(&Efa::add(&network, spec), qp_type::SRD)
        });
        let (peer, _) = (here.meet(&there), there.meet(&here));
        Self { network, here, there, peer }
    }

    pub fn add_fault(&self, rule: &str) -> u32 {
        self.network.engine().add_fault(self.network.now(), &pairs(rule)).unwrap()
    }
}
