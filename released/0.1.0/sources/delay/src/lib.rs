use std::collections::BTreeMap;

use wasmnic_plugin::congestion::{
    Action, Allowance, Congestion, Description, Event, Interests, Outcome,
};
use wasmnic_plugin::types::{Boot, Instant, Qpn};

const PACKET: f64 = 4096.0;

pub struct Delay {
    target_ns: u64,
    windows: BTreeMap<Qpn, f64>,
}

impl Congestion for Delay {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        let target_us = boot.read_parameters(|given| given.within("target_us", 1..=1_000_000))?;
        let plugin = Self { target_ns: target_us.unwrap_or(50) * 1000, windows: BTreeMap::new() };
        Ok((plugin, Interests::ACKNOWLEDGED.into()))
    }

    fn step(&mut self, _now: Instant, events: &[Event]) -> Outcome {
        let mut actions = Vec::new();
        for event in events {
            let (qp, window) = match event {
                Event::Opened(opened) => (opened.qp, 4.0 * PACKET),
                Event::Acknowledged(ack) => {
                    let (window, bytes) = (self.windows[&ack.qp], f64::from(ack.bytes));
                    match ack.round_trip {
                        Some(time) if time > self.target_ns => (ack.qp, window - bytes / 4.0),
                        _ => (ack.qp, window + PACKET * bytes / window),
                    }
                }
                Event::Closed(qp) => {
                    self.windows.remove(qp);
                    continue;
                }
                _ => continue,
            };
            let window = window.clamp(PACKET, 1e7);
            self.windows.insert(qp, window);
            let window = Some(window as u32);
            actions.push(Action::Allow(Allowance { qp, bits_per_second: None, window }));
        }
        Outcome { actions, deadline: None }
    }
}

wasmnic_plugin::export_congestion!(Delay);
