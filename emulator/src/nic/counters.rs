//! What the engine counts, for the device to show in its vendor's terms.

use rustc_hash::FxHashMap;

use super::drops::Drops;
use super::link_counters::Link;
use crate::limits;
use crate::net::{Cast, Mac};
use crate::plugin::wit::Counter;
use crate::plugin::wit::counters::{ByCast, PortCounters, Tally, Traffic};
use crate::record::{Record, Value};

const ALL: [Counter; KINDS] = [
    Counter::WriteRequests,
    Counter::ReadRequests,
    Counter::AtomicRequests,
    Counter::DynamicConnects,
    Counter::OutOfBuffer,
    Counter::OutOfSequence,
    Counter::DuplicateRequests,
    Counter::RnrNaksReceived,
    Counter::SequenceNaksReceived,
    Counter::ImpliedNaks,
    Counter::AckTimeouts,
    Counter::KeyViolations,
];
const KINDS: usize = Counter::KeyViolations as usize + 1;
const NOTHING: Tally = Tally { packets: 0, bytes: 0 };

pub struct Counters {
    pub port: PortCounters,
    pub link: Link,
    pub drops: Drops,
    sets: FxHashMap<u32, [u64; KINDS]>,
    flows: FxHashMap<u32, Tally>,
}

impl Default for Counters {
    fn default() -> Self {
        let by_cast = ByCast { unicast: NOTHING, multicast: NOTHING, broadcast: NOTHING };
        let traffic = Traffic { ethernet: by_cast, rdma: by_cast };
        let port = PortCounters {
            sent: traffic,
            received: traffic,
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
        Self {
            port,
            link: Link::default(),
            drops: Drops::default(),
            sets: FxHashMap::default(),
            flows: FxHashMap::default(),
        }
    }
}

impl Counters {
    #[inline]
    pub fn count(&mut self, set: u32, counter: Counter) {
        if let Some(set) = find_or_add(&mut self.sets, set, [0; KINDS]) {
            set[counter as usize] += 1;
        }
    }

    pub fn read(&self, set: u32, counter: Counter) -> u64 {
        self.sets.get(&set).map_or(0, |set| set[counter as usize])
    }

    pub fn clear(&mut self, set: u32) {
        self.sets.remove(&set);
    }

    pub fn count_flow(&mut self, flow: u32, bytes: usize) {
        if let Some(tally) = find_or_add(&mut self.flows, flow, NOTHING) {
            tally.count(bytes);
        }
    }

    pub fn read_flow(&self, flow: u32) -> Tally {
        self.flows.get(&flow).copied().unwrap_or(NOTHING)
    }

    pub fn clear_flow(&mut self, flow: u32) {
        self.flows.remove(&flow);
    }

    /// The port's counters, and the sums over all sets.
    pub fn describe(&self) -> Record {
        let (port, mut record) = (&self.port, Record::default());
        for (direction, traffic) in [("sent", port.sent), ("received", port.received)] {
            for (kind, all) in [("ethernet", traffic.ethernet), ("rdma", traffic.rdma)] {
                let tallies = [all.unicast, all.multicast, all.broadcast].into_iter();
                let packets: u64 = tallies.clone().map(|tally| tally.packets).sum();
                let bytes: u64 = tallies.map(|tally| tally.bytes).sum();
                record = record
                    .with(&format!("{kind}_packets_{direction}"), packets)
                    .with(&format!("{kind}_bytes_{direction}"), bytes);
            }
        }
        for counter in ALL {
            let sum: u64 = self.sets.values().map(|set| set[counter as usize]).sum();
            record = record.with(&Value::case(counter).to_string().replace('-', "_"), sum);
        }
        record
            .with("bad_icrc", port.bad_icrc)
            .with("too_long_to_send", port.too_long_to_send)
            .with("too_long_to_receive", port.too_long_to_receive)
            .with("link_downs", self.link.downs)
            .with("not_steered", port.not_steered)
            .with("ecn_marked", port.marked)
            .with("cnps_sent", port.notifications_sent)
            .with("cnps_handled", port.notifications_handled)
            .with("cnps_ignored", port.notifications_ignored)
    }
}

#[inline]
fn find_or_add<T>(all: &mut FxHashMap<u32, T>, id: u32, zero: T) -> Option<&mut T> {
    match all.len() < limits::COUNTER_SETS {
        true => Some(all.entry(id).or_insert(zero)),
        false => all.get_mut(&id),
    }
}

impl Tally {
    #[inline]
    fn count(&mut self, bytes: usize) {
        self.packets += 1;
        self.bytes += bytes as u64;
    }
}

impl ByCast {
    #[inline]
    pub(crate) fn count(&mut self, destination: Mac, bytes: usize) {
        match destination.cast() {
            Cast::Unicast => self.unicast.count(bytes),
            Cast::Multicast => self.multicast.count(bytes),
            Cast::Broadcast => self.broadcast.count(bytes),
        }
    }
}
