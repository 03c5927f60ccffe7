//! A transport that knows no opcode yet, and so fails each request.

use wasmnic_plugin::transport::{Action, Event, Opcode, Outcome, Placement, Transport};
use wasmnic_plugin::types::{Boot, Instant, Progress, Qpn, Status};

pub struct Refusing;

impl Transport for Refusing {
    fn start(boot: &Boot) -> Result<(Self, Vec<Opcode>), String> {
        boot.refuse_parameters()?;
        Ok((Self, Vec::new()))
    }

    fn step(&mut self, _: &mut impl Placement, _: Instant, events: &[Event], _: &[u8]) -> Outcome {
        let mut actions = Vec::new();
        for event in events {
            if let Event::Post(post) = event {
                log::info!("QP {} posted {} bytes", post.qp, post.length);
                actions.push(Action::FailRequest((post.qp, Status::LocalOperation)));
            }
        }
        Outcome { actions, headers: Vec::new(), deadline: None }
    }

    fn inspect(&self, _: Qpn) -> Option<Progress> {
        None
    }
}

wasmnic_plugin::export_transport!(Refusing);
