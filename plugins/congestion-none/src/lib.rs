//! No congestion control: every queue pair sends as fast as the link takes its packets.

use wasmnic_plugin::congestion::{Congestion, Description, Event, Interests, Outcome};
use wasmnic_plugin::types::{Boot, Instant};

pub struct Unlimited;

impl Congestion for Unlimited {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        boot.refuse_parameters()?;
        Ok((Self, Interests::empty().into()))
    }

    fn step(&mut self, _: Instant, _: &[Event]) -> Outcome {
        Outcome { actions: Vec::new(), deadline: None }
    }
}

wasmnic_plugin::export_congestion!(Unlimited);
