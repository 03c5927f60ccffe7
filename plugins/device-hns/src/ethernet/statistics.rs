//! The MAC's counters. A query clears them, and the driver adds them up.

use hns_layout::mac_stats;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::counters::{ByCast, Tally};

pub const COUNT: usize = mac_stats::SIZE / size_of::<u64>();

/// What the queries so far have given.
pub struct Statistics([u64; COUNT]);

impl Default for Statistics {
    fn default() -> Self {
        Self([0; COUNT])
    }
}

impl Statistics {
    pub fn query(&mut self, host: &mut dyn Host, answer: &mut [u8]) {
        let totals = totals(host);
        let totals = totals.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
        answer.fill(0);
        for ((given, total), place) in self.0.iter_mut().zip(totals).zip(answer.as_chunks_mut().0) {
            *place = total.wrapping_sub(std::mem::replace(given, total)).to_le_bytes();
        }
    }
}

fn totals(host: &mut dyn Host) -> [u8; mac_stats::SIZE] {
    use mac_stats::*;
    let (link, mut all) = (host.link_counters(), [0; SIZE]);
    let (sent, received) = (link.sent.frames, link.received.frames);
    TX_TOTAL_PKT_NUM.set(&mut all, sum(sent).packets);
    TX_TOTAL_OCT_NUM.set(&mut all, sum(sent).bytes);
    TX_GOOD_PKT_NUM.set(&mut all, sum(sent).packets);
    TX_GOOD_OCT_NUM.set(&mut all, sum(sent).bytes);
    TX_UNI_PKT_NUM.set(&mut all, sent.unicast.packets);
    TX_MULTI_PKT_NUM.set(&mut all, sent.multicast.packets);
    TX_BROAD_PKT_NUM.set(&mut all, sent.broadcast.packets);
    RX_TOTAL_PKT_NUM.set(&mut all, sum(received).packets);
    RX_TOTAL_OCT_NUM.set(&mut all, sum(received).bytes);
    RX_GOOD_PKT_NUM.set(&mut all, sum(received).packets);
    RX_GOOD_OCT_NUM.set(&mut all, sum(received).bytes);
    RX_UNI_PKT_NUM.set(&mut all, received.unicast.packets);
    RX_MULTI_PKT_NUM.set(&mut all, received.multicast.packets);
    RX_BROAD_PKT_NUM.set(&mut all, received.broadcast.packets);
    RX_OVERSIZE_PKT_NUM.set(&mut all, host.port_counters().too_long_to_receive);
    all
}

/// The bytes include each frame's check sequence.
fn sum(ByCast { unicast, multicast, broadcast }: ByCast) -> Tally {
    let packets = unicast.packets + multicast.packets + broadcast.packets;
    Tally { packets, bytes: unicast.bytes + multicast.bytes + broadcast.bytes + 4 * packets }
}
