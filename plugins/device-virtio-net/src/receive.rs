//! Turns the chains of a receive queue into entries. With mergeable buffers, an entry is as many
//! chains as the longest waiting frame needs, and those that its frame leaves empty serve again.

use std::collections::VecDeque;

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::virtqueues::Used;
use wasmnic_plugin::device::{Demand, FrameDone, FrameFlags, Host, Receive, Receives};

use crate::chain::{self, Chain};
use crate::{HEADER_SIZE, VirtioNet, feature};

const DATA_VALID: u8 = 2;
/// What the emulator takes for one entry.
const MOST_SEGMENTS: usize = 256;

#[derive(Default)]
pub struct Receiver {
    spare: VecDeque<Chain>,
    /// The entries that the emulator has, which it fills in order.
    lent: VecDeque<Vec<Chain>>,
}

impl Receiver {
    /// How many spare chains make an entry, if there are enough.
    fn chains_for(&self, bytes: u32) -> Option<usize> {
        let mut room = 0u32;
        let suffices = |chain: &Chain| {
            room = room.saturating_add(chain.length(true));
            room >= bytes
        };
        self.spare.iter().position(suffices).map(|last| last + 1)
    }
}

pub fn fetch(device: &mut VirtioNet, host: &mut impl Host, demand: &Demand, batch: &mut Receives) {
    let (queue, pair) = (demand.queue as u16, demand.queue as usize / 2);
    let merges = device.registers.has(feature::MRG_RXBUF);
    let bytes = HEADER_SIZE + if merges { demand.longest_frame.into() } else { 0 };
    for remaining in (1..=demand.count).rev() {
        let count = loop {
            if let Some(count) = device.receivers[pair].chains_for(bytes) {
                break count;
            }
            let more = chain::take(device, host, queue, remaining);
            if more.iter().any(|chain| chain.length(true) < HEADER_SIZE) {
                return device.break_down(
                    host,
                    Rule::MalformedRequest,
                    queue,
                    "a buffer is too short",
                );
            } else if more.is_empty() {
                return;
            }
            device.receivers[pair].spare.extend(more);
        };
        let receiver = &mut device.receivers[pair];
        let (chains, before) =
            (Vec::from_iter(receiver.spare.drain(..count)), batch.segments.len());
        let starts = [HEADER_SIZE].into_iter().chain(std::iter::repeat(0));
        let segments =
            chains.iter().zip(starts).flat_map(|(it, start)| it.segments(true, start..u32::MAX));
        batch.segments.extend(segments.take(MOST_SEGMENTS));
        let segments = (batch.segments.len() - before) as u16;
        batch.receives.push(Receive { queue: demand.queue, tag: 0, segments });
        receiver.lent.push_back(chains);
    }
}

pub fn finish(
    device: &mut VirtioNet,
    host: &mut impl Host,
    done: &FrameDone,
    used: &mut Vec<Used>,
) {
    let receiver = &mut device.receivers[done.queue as usize / 2];
    let Some(mut chains) = receiver.lent.pop_front() else { return };
    let (mut left, before) = (HEADER_SIZE + done.length, used.len());
    for chain in &chains {
        let length = left.min(chain.length(true));
        used.extend((length > 0).then_some(Used { head: chain.head, length }));
        left -= length;
    }
    let count = used.len() - before;
    chains.drain(count..).rev().for_each(|chain| receiver.spare.push_front(chain));

    let is_checked = device.checks_sums && done.flags.contains(FrameFlags::TRANSPORT_CHECKSUM_GOOD);
    let mut header = [0; HEADER_SIZE as usize];
    header[0] = if is_checked { DATA_VALID } else { 0 };
    *header.last_chunk_mut().expect("it is long enough") = (count as u16).to_le_bytes();
    if !chains[0].write(host, &header) {
        device.break_down(host, Rule::UnmappedDma, done.queue as u16, "a buffer is not mapped");
    }
}
