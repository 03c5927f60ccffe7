//! An event queue. Its only events say that a CQ has news.

use efa_layout::eqe;
use firmware::error::Result;
use firmware::producer::{Phase, Producer};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::{Field, Rule};

use crate::base::limits;
use crate::base::number::Cqn;
use crate::base::queue_shape::QueueShape;

const PHASE: Phase = Phase::new(eqe::PHASE, true);

pub struct Eq {
    ring: Producer,
    vector: u16,
    wants_completions: bool,
    is_armed: bool,
    /// Since the last interrupt. The driver never says how far it has read.
    has_news: bool,
}

impl Eq {
    pub fn new(shape: QueueShape, vector: u16, wants_completions: bool) -> Result<Self> {
        let ring = shape.producer(&[eqe::SIZE], limits::EQ_ENTRIES, PHASE)?;
        Ok(Self { ring, vector, wants_completions, is_armed: false, has_news: false })
    }

    pub fn push(&mut self, host: &mut dyn Host, cq: Cqn) {
        if !self.wants_completions {
            return;
        }
        let mut entry = [0; eqe::SIZE];
        eqe::CQN.set(&mut entry, cq.0);
        if !self.ring.push(host, &mut entry) {
            host.report(Rule::UnmappedDma, &format!("the EQ of {cq} is not mapped"));
        }
        self.has_news = true;
    }

    pub fn arm(&mut self) {
        self.is_armed = true;
    }

    /// The vector that is due, if any.
    pub fn take_interrupt(&mut self) -> Option<u16> {
        (self.is_armed && self.has_news).then(|| {
            (self.is_armed, self.has_news) = (false, false);
            self.vector
        })
    }

    pub fn fields(&self) -> Vec<Field> {
        vec![
            Field::number("entries", self.ring.capacity()),
            Field::number("produced", self.ring.index()),
            Field::number("vector", self.vector),
            Field::number("armed", self.is_armed),
        ]
    }
}
