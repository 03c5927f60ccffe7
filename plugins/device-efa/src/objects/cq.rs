//! A completion queue.

use efa_layout::{cdesc_common, cq_db, rx_cdesc, rx_cdesc_ex};
use firmware::ensure;
use firmware::error::{Refusal::*, Result};
use firmware::producer::{Phase, Producer};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::{Field, Rule};

use crate::base::limits;
use crate::base::number::{Cqn, Eqn, Uarn};
use crate::base::queue_shape::QueueShape;

/// A short one is its start.
pub type Cqe = [u8; rx_cdesc_ex::SIZE];

const PHASE: Phase = Phase::new(cdesc_common::PHASE, true);
const SERIALS: u8 = 1 << cq_db::CMD_SN.width();

pub struct Cq {
    ring: Producer,
    entry_size: usize,
    /// The entries of this call, which are written together.
    staged: Vec<u8>,
    pub uar: Uarn,
    /// Whether a completion gives the GID of a sender that has no address handle.
    pub names_strangers: bool,
    eq: Option<Eqn>,
    /// While it is armed, how far the program had read then.
    armed_at: Option<u16>,
    /// Counts events. The program counts those that it has seen.
    serial: u8,
}

impl Cq {
    pub fn new(
        shape: QueueShape,
        uar: Uarn,
        eq: Option<Eqn>,
        names_strangers: bool,
    ) -> Result<Self> {
        let ring =
            shape.producer(&[rx_cdesc::SIZE, rx_cdesc_ex::SIZE], limits::CQ_ENTRIES, PHASE)?;
        let entry_size = shape.entry_size as usize;
        let has_room = entry_size == rx_cdesc_ex::SIZE || !names_strangers;
        ensure!(has_room, BadParameter, "entries of {entry_size} bytes have no room for a GID");
        let (staged, armed_at, serial) = Default::default();
        Ok(Self { ring, entry_size, staged, uar, names_strangers, eq, armed_at, serial })
    }

    /// Returns whether it is the first since the last flush.
    pub fn stage(&mut self, entry: &Cqe) -> bool {
        self.staged.extend_from_slice(&entry[..self.entry_size]);
        self.staged.len() == self.entry_size
    }

    /// Only a CQ with events has a doorbell, so the device cannot know that one is full.
    pub fn flush(&mut self, host: &mut dyn Host, number: Cqn) {
        if !self.ring.push(host, &mut self.staged) {
            host.report(Rule::UnmappedDma, &format!("{number} is not mapped"));
        }
        self.staged.clear();
        self.staged.shrink_to(limits::STARTED_SENDS as usize * rx_cdesc_ex::SIZE);
    }

    /// Arming does not count while an event is on its way to the program.
    pub fn ring_doorbell(&mut self, value: &[u8; 4]) {
        if cq_db::ARM.get(value) && cq_db::CMD_SN.get(value) == self.serial {
            self.armed_at = Some(cq_db::CONSUMER_INDEX.get(value));
        }
    }

    /// The EQ that is due an event, if any.
    pub fn take_event(&mut self) -> Option<Eqn> {
        let produced = self.ring.index() as u16;
        self.armed_at.take_if(|consumed| *consumed != produced)?;
        self.serial = (self.serial + 1) % SERIALS;
        self.eq
    }

    pub fn fields(&self) -> Vec<Field> {
        let mut fields = vec![
            Field::number("entries", self.ring.capacity()),
            Field::number("produced", self.ring.index()),
            Field::number("uar", self.uar.0),
            Field::number("armed", self.armed_at.is_some()),
        ];
        fields.extend(self.eq.map(|eq| Field::number("eq", eq.0)));
        fields
    }
}
