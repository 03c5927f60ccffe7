//! LDCP, after draft-dai-tsvwg-pfc-free-congestion-control: each acknowledgement echoes the
//! congestion mark, and moves the sender's window at once.
//!
//! A window below one packet is kept by pacing: one packet in every `round trip / window`.

mod settings;

use rustc_hash::FxHashMap;
use wasmnic_plugin::congestion::{
    Acknowledged, Action, Allowance, Congestion, Description, Event, Interests, Outcome,
};
use wasmnic_plugin::types::{Boot, Instant, Qpn};

use settings::Settings;

const BIT_NANOS_PER_BYTE_SECOND: f64 = 8e9;

pub struct Ldcp {
    settings: Settings,
    flows: FxHashMap<Qpn, Flow>,
}

struct Flow {
    window: f64,
    mtu: f64,
    round_trip: u64,
}

impl Congestion for Ldcp {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        let mut settings = Settings::read(boot)?;
        let interests = Interests::ACKNOWLEDGED | Interests::LOST | Interests::ECHOED;
        let description = Description { knobs: settings.knobs(), ..interests.into() };
        Ok((Self { settings, flows: FxHashMap::default() }, description))
    }

    fn step(&mut self, _: Instant, events: &[Event]) -> Outcome {
        let actions = events.iter().filter_map(|event| self.take(event)).map(Action::Allow);
        Outcome { actions: actions.collect(), deadline: None }
    }
}

impl Ldcp {
    fn take(&mut self, event: &Event) -> Option<Allowance> {
        let settings = &mut self.settings;
        match *event {
            Event::Opened(opened) => {
                let flow =
                    Flow { window: settings.initial_window, mtu: opened.mtu.into(), round_trip: 0 };
                Some(self.flows.entry(opened.qp).insert_entry(flow).get().allowance(opened.qp))
            }
            Event::Acknowledged(acknowledged) => {
                let flow = self.flows.get_mut(&acknowledged.qp)?;
                flow.follow(&acknowledged, settings);
                Some(flow.allowance(acknowledged.qp))
            }
            Event::Lost(qp) => {
                let flow = self.flows.get_mut(&qp)?;
                flow.window = (flow.window * settings.eta).max(settings.gamma);
                Some(flow.allowance(qp))
            }
            Event::Closed(qp) => self.flows.remove(&qp).and(None),
            Event::Tuned(tuned) => {
                settings.turn(tuned);
                None
            }
            _ => None,
        }
    }
}

impl Flow {
    fn follow(&mut self, acknowledged: &Acknowledged, settings: &Settings) {
        self.round_trip = acknowledged.round_trip.unwrap_or(self.round_trip);
        let packets = (f64::from(acknowledged.bytes) / self.mtu).round().max(1.0);
        let window = match (self.window > 1.0, acknowledged.echoed) {
            (true, false) => self.window + packets * settings.alpha / self.window,
            (true, true) => (self.window - packets * settings.beta).max(1.0),
            (false, false) => self.window + settings.gamma,
            (false, true) => self.window * settings.eta,
        };
        self.window = window.clamp(settings.gamma, settings.max_window);
    }

    fn allowance(&self, qp: Qpn) -> Allowance {
        let bytes = self.window * self.mtu;
        let is_paced = self.window < 1.0 && self.round_trip > 0;
        let rate = is_paced.then(|| bytes * BIT_NANOS_PER_BYTE_SECOND / self.round_trip as f64);
        Allowance { qp, bits_per_second: rate.map(|rate| rate as u64), window: Some(bytes as u32) }
    }
}

wasmnic_plugin::export_congestion!(Ldcp);
