//! Holds every queue pair to one rate, which the parameter `mbps` sets.

use wasmnic_plugin::congestion::{
    Action, Allowance, Congestion, Description, Event, Interests, Outcome,
};
use wasmnic_plugin::types::{Boot, Instant};

pub struct FixedRate {
    bits_per_second: u64,
}

impl Congestion for FixedRate {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        let mbps = boot.read_parameters(|given| given.within("mbps", 1..=1_000_000))?;
        let bits_per_second = mbps.unwrap_or(1_000) * 1_000_000;
        Ok((Self { bits_per_second }, Interests::LOST.into()))
    }

    fn step(&mut self, _now: Instant, events: &[Event]) -> Outcome {
        let mut actions = Vec::new();
        for event in events {
            match event {
                Event::Opened(opened) => actions.push(Action::Allow(Allowance {
                    qp: opened.qp,
                    bits_per_second: Some(self.bits_per_second),
                    window: None,
                })),
                Event::Lost(qp) => log::info!("QP {qp} lost packets"),
                _ => {}
            }
        }
        Outcome { actions, deadline: None }
    }
}

wasmnic_plugin::export_congestion!(FixedRate);
