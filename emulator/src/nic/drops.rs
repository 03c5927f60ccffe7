//! The packets that a NIC has dropped, by cause.

use crate::plugin::wit::DropCause;
use crate::record::Record;

const NAMES: [(DropCause, &str); 11] = [
    (DropCause::PortDisabled, "dropped_port_disabled"),
    (DropCause::Malformed, "dropped_malformed"),
    (DropCause::NoQueuePair, "dropped_no_queue_pair"),
    (DropCause::WrongPeer, "dropped_wrong_peer"),
    (DropCause::WrongService, "dropped_wrong_service"),
    (DropCause::Stale, "dropped_stale"),
    (DropCause::AfterGap, "dropped_after_gap"),
    (DropCause::Refused, "dropped_refused"),
    (DropCause::NoRoom, "dropped_no_room"),
    (DropCause::NoSourceAddress, "dropped_no_source_address"),
    (DropCause::ByRule, "dropped_by_rule"),
];

#[derive(Default)]
pub struct Drops([u64; NAMES.len()]);

impl Drops {
    pub fn count(&mut self, cause: DropCause, packets: u32) {
        self.0[cause as usize] += u64::from(packets);
    }

    pub fn describe(&self) -> Record {
        let add = |record: Record, (cause, name)| record.with(name, self.0[cause as usize]);
        NAMES.into_iter().fold(Record::default(), add)
    }
}
