//! What the engine counts, for the device to show in its vendor's terms.

use rustc_hash::FxHashMap;

use super::link_counters::Link;
use crate::base::limits;
use crate::base::record::Record;
use crate::subnet::Count;
use crate::wit::counters::{PortCounters, Tally, Traffic};
use crate::wit::{Counter, DropCause, Named};

pub struct Counters {
    port: PortCounters,
    link: Link,
    drops: [u64; DropCause::ALL.len()],
    sets: FxHashMap<u32, [u64; Counter::ALL.len()]>,
    flows: FxHashMap<u32, Tally>,
}

impl Default for Counters {
    fn default() -> Self {
        let port = PortCounters {
            sent: Traffic::ZERO,
            received: Traffic::ZERO,
            bad_icrc: 0,
            too_long_to_send: 0,
            too_long_to_receive: 0,
            too_long_for_entry: 0,
            not_steered: 0,
            marked: 0,
            notifications_sent: 0,
            notifications_handled: 0,
            notifications_ignored: 0,
        };
        let (drops, sets, flows) = Default::default();
        Self { port, link: Link::default(), drops, sets, flows }
    }
}

impl Counters {
    #[inline(always)]
    pub fn port(&mut self) -> &mut PortCounters {
        &mut self.port
    }

    #[inline(always)]
    pub fn link(&mut self) -> &mut Link {
        &mut self.link
    }

    #[inline]
    pub fn count_drops(&mut self, cause: DropCause, packets: u32) {
        self.drops[cause as usize] += u64::from(packets);
    }

    pub fn count_bad_icrc(&mut self) {
        self.port.bad_icrc += 1;
        self.link.subnet.add(Count::ReceiveErrors, 1);
    }

    #[inline]
    pub fn count(&mut self, set: u32, counter: Counter) {
        self.count_many(set, counter, 1);
    }

    #[inline]
    pub fn count_many(&mut self, set: u32, counter: Counter, amount: u64) {
        if let Some(set) = find_or_add(&mut self.sets, set, [0; _]) {
            set[counter as usize] += amount;
        }
    }

    pub fn read(&self, set: u32, counter: Counter) -> u64 {
        self.sets.get(&set).map_or(0, |set| set[counter as usize])
    }

    pub fn clear(&mut self, set: u32) {
        self.sets.remove(&set);
    }

    pub fn count_flow(&mut self, flow: u32, bytes: usize) {
        if let Some(tally) = find_or_add(&mut self.flows, flow, Tally::ZERO) {
            tally.count(bytes, 1);
        }
    }

    pub fn read_flow(&self, flow: u32) -> Tally {
        self.flows.get(&flow).copied().unwrap_or(Tally::ZERO)
    }

    pub fn clear_flow(&mut self, flow: u32) {
        self.flows.remove(&flow);
    }

    /// The port's counters, and the sums over all sets.
    pub fn describe(&self) -> Record {
        let (port, mut record) = (&self.port, Record::default());
        for (direction, traffic) in [("sent", port.sent), ("received", port.received)] {
            for (kind, all) in [("ethernet", traffic.ethernet), ("rdma", traffic.rdma)] {
                let Tally { packets, bytes } = all.total();
                record = record
                    .with(&format!("{kind}_packets_{direction}"), packets)
                    .with(&format!("{kind}_bytes_{direction}"), bytes);
            }
        }
        for &counter in Counter::ALL {
            let sum: u64 = self.sets.values().map(|set| set[counter as usize]).sum();
            record = record.with(counter.name(), sum);
        }
        record = record
            .with("bad_icrc", port.bad_icrc)
            .with("too_long_to_send", port.too_long_to_send)
            .with("too_long_to_receive", port.too_long_to_receive)
            .with("link_downs", self.link.downs())
            .with("not_steered", port.not_steered)
            .with("ecn_marked", port.marked)
            .with("cnps_sent", port.notifications_sent)
            .with("cnps_handled", port.notifications_handled)
            .with("cnps_ignored", port.notifications_ignored);
        let with_drops = |record: Record, &cause: &DropCause| {
            record.with(cause.name(), self.drops[cause as usize])
        };
        DropCause::ALL.iter().fold(record, with_drops)
    }
}

#[inline]
fn find_or_add<T>(all: &mut FxHashMap<u32, T>, id: u32, zero: T) -> Option<&mut T> {
    match all.len() < limits::COUNTER_SETS {
        true => Some(all.entry(id).or_insert(zero)),
        false => all.get_mut(&id),
    }
}
