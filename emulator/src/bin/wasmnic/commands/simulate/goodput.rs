//! When each flow's bytes reach its receiver.
//!
//! Completions cannot tell: they come for whole messages, and many at once after a repair. So a
//! packet counts at its first arrival, spread over the time that the link takes for it.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashSet;
use wasmnic::{Arrival, LinkSpec};
use wasmnic_spec::inet::{ethernet, ethertype, ipv4, udp};
use wasmnic_spec::roce::{self, ICRC_SIZE, Psn, bth};

use crate::config::Config;

/// The traffic source sends untagged IPv4.
const UDP_START: usize = ethernet::SIZE + ipv4::SIZE;
const BTH_START: usize = UDP_START + udp::SIZE;

pub struct Meter {
    first_qp: u32,
    largest_payload: usize,
    flows: Vec<MeteredFlow>,
    /// For each NIC, when all that it has sent to faster links has been counted.
    counted_until: Vec<u64>,
}

struct MeteredFlow {
    sender: usize,
    receiver: String,
    /// How many times faster the receiver's link is than the sender's.
    speedup: f64,
    first_missing: Psn,
    /// The PSNs after that which have arrived.
    early: FxHashSet<u32>,
    /// Bytes that are not yet counted, and when they arrive.
    arriving: VecDeque<(f64, Range<u64>)>,
}

impl Meter {
    pub fn new(config: &Config, default_link: LinkSpec, first_qp: u32) -> Self {
        let rate = |nic: usize| config.nics[nic].link.unwrap_or(default_link).bits_per_second;
        let flows = config.flows.iter().map(|flow| MeteredFlow {
            sender: flow.from,
            receiver: config.nics[flow.to].name.to_string(),
            speedup: rate(flow.to) as f64 / rate(flow.from) as f64,
            first_missing: Psn::default(),
            early: FxHashSet::default(),
            arriving: VecDeque::new(),
        });
        let message_bytes = (config.simulation.message_kib as usize) << 10;
        Self {
            first_qp,
            largest_payload: message_bytes.min(config.simulation.mtu.into()),
            flows: flows.collect(),
            counted_until: vec![0; config.nics.len()],
        }
    }

    /// Returns `None` for a frame that has nothing new for a flow.
    pub fn note(&mut self, Arrival { receiver, mut nanos, frame }: Arrival) -> Option<()> {
        let after_header = frame.len().checked_sub(BTH_START + bth::SIZE + ICRC_SIZE)?;
        let is_roce = ethernet::ETHERTYPE.get(frame) == ethertype::IPV4
            && udp::DESTINATION_PORT.get(&frame[UDP_START..]) == roce::UDP_PORT;
        let header = &frame[BTH_START..];
        let flow = bth::DESTINATION_QP.get(header).checked_sub(self.first_qp)?;
        let flow = self.flows.get_mut(flow as usize)?;
        if !is_roce || flow.receiver != receiver || !flow.is_new(Psn::new(bth::PSN.get(header))) {
            return None;
        }
        // The switch passes a packet on faster than it came, but the slower link sets the pace.
        if flow.speedup > 1.0 {
            let start = nanos.start.max(self.counted_until[flow.sender]);
            let on_faster_link = (nanos.end - nanos.start).saturating_sub(1).max(1);
            nanos = start..start + (on_faster_link as f64 * flow.speedup).ceil() as u64;
            self.counted_until[flow.sender] = nanos.end;
        }
        flow.arriving.push_back((after_header.min(self.largest_payload) as f64, nanos));
        Some(())
    }

    pub fn take_until(&mut self, now: u64) -> Vec<f64> {
        self.flows.iter_mut().map(|flow| flow.take_until(now)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.flows.iter().all(|flow| flow.arriving.is_empty())
    }
}

impl MeteredFlow {
    fn is_new(&mut self, psn: Psn) -> bool {
        let is_new = psn.since(self.first_missing) >= 0 && self.early.insert(psn.value());
        while self.early.remove(&self.first_missing.value()) {
            self.first_missing = self.first_missing.plus(1);
        }
        is_new
    }

    fn take_until(&mut self, now: u64) -> f64 {
        let mut total = 0.0;
        while let Some((bytes, _)) = self.arriving.pop_front_if(|(_, time)| time.end <= now) {
            total += bytes;
        }
        if let Some((bytes, time)) = self.arriving.front_mut().filter(|(_, it)| it.start < now) {
            let part = *bytes * (now - time.start) as f64 / (time.end - time.start) as f64;
            (total, *bytes, time.start) = (total + part, *bytes - part, now);
        }
        total
    }
}
