//! No congestion control, but for the mischief that `test-mischief` describes.

use test_mischief::{Plan, hoard_memory, never_return};
use wasmnic_plugin::congestion::{
    Action, Allowance, Congestion, Description, Event, Feedback, Interests, Outcome,
};
use wasmnic_plugin::types::{Boot, Instant, Qpn};

/// The answer to a queue pair's first packets.
type Mischief = fn(Qpn) -> Outcome;

const MISCHIEF: &[(&str, Mischief)] = &[
    ("endless", |_| never_return()),
    ("greedy", |_| hoard_memory()),
    ("no-rate", |qp| allow(qp, Some(0), None)),
    ("no-window", |qp| allow(qp, None, Some(0))),
    ("boundless", |qp| allow(qp, Some(u64::MAX), Some(u32::MAX))),
    ("allow-unknown-qp", |_| allow(Qpn::MAX, Some(0), Some(0))),
    ("notify-unknown-qp", |_| act(Action::Notify(Feedback { qp: Qpn::MAX, value: 0 }))),
    ("notify-unasked", |qp| act(Action::Notify(Feedback { qp, value: u64::MAX }))),
    ("deadline-past", |_| wait(Some(0))),
    ("deadline-never", |_| wait(Some(Instant::MAX))),
];

fn allow(qp: Qpn, bits_per_second: Option<u64>, window: Option<u32>) -> Outcome {
    act(Action::Allow(Allowance { qp, bits_per_second, window }))
}

fn act(action: Action) -> Outcome {
    Outcome { actions: vec![action], deadline: None }
}

fn wait(deadline: Option<Instant>) -> Outcome {
    Outcome { actions: Vec::new(), deadline }
}

pub struct BadCongestion(Plan<Mischief>);

impl Congestion for BadCongestion {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        Ok((Self(Plan::new(boot, MISCHIEF)?), Interests::SENT.into()))
    }

    fn step(&mut self, _: Instant, events: &[Event]) -> Outcome {
        self.0.dawdle();
        for event in events {
            if let Event::Sent(sent) = event
                && let Some(mischief) = self.0.mischief.take()
            {
                return mischief(sent.qp);
            }
        }
        wait(None)
    }
}

wasmnic_plugin::export_congestion!(BadCongestion);
