//! The queue of asynchronous events. All that the device has to say is that it is alive.

use efa_layout::{aenq_common_desc, aenq_group};
use firmware::error::Result;
use firmware::producer::{Phase, Producer};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Instant;

use crate::base::limits;
use crate::base::queue_shape::QueueShape;

const PHASE: Phase = Phase::new(aenq_common_desc::PHASE, true);
const KEEP_ALIVE_INTERVAL: u64 = 1_000_000_000;

pub struct Aenq {
    ring: Producer,
    vector: u16,
    consumed: u16,
    next_keep_alive: Option<Instant>,
}

impl Aenq {
    pub fn new(shape: QueueShape, vector: u16) -> Result<Self> {
        let ring = shape.producer(&[aenq_common_desc::SIZE], limits::ADMIN_ENTRIES, PHASE)?;
        Ok(Self { ring, vector, consumed: 0, next_keep_alive: None })
    }

    pub fn ring_doorbell(&mut self, count: u32) {
        self.consumed = count as u16;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.next_keep_alive
    }

    /// `groups` are those that the driver has enabled. Returns the vector that is due.
    pub fn work(&mut self, host: &mut dyn Host, groups: u32) -> Option<u16> {
        let (now, is_wanted) = (host.now(), groups & 1 << aenq_group::KEEP_ALIVE != 0);
        let is_due = self.next_keep_alive.take_if(|due| *due <= now || !is_wanted).is_some();
        is_wanted.then(|| self.next_keep_alive.get_or_insert(now + KEEP_ALIVE_INTERVAL))?;
        let unread = (self.ring.index() as u16).wrapping_sub(self.consumed);
        (is_due && u32::from(unread) < self.ring.capacity()).then_some(())?;

        let mut entry = [0; aenq_common_desc::SIZE];
        aenq_common_desc::GROUP.set(&mut entry, aenq_group::KEEP_ALIVE);
        aenq_common_desc::TIMESTAMP.set(&mut entry, now);
        if !self.ring.push(host, &mut entry) {
            host.report(Rule::UnmappedDma, "the AENQ is not mapped");
        }
        Some(self.vector)
    }
}
