//! Turns the chains of a receive queue into entries. With mergeable buffers, an entry is as many
//! chains as the longest waiting frame needs, and those that its frame leaves empty serve again.

use std::collections::VecDeque;

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::virtqueues::Used;
use wasmnic_plugin::device::{Demand, FrameDone, FrameFlags, Host, Receive, Receives};

use crate::chain::{self, Chain, HEADER_SIZE};
use crate::feature;
use crate::registers::Registers;

const DATA_VALID: u8 = 2;
/// What the emulator takes for one entry.
const MOST_SEGMENTS: usize = 256;
/// A call that has taken this many takes no more, and its remaining queues seem empty. Linux's
/// longest chains have 19, and a ring has 1024 at most.
pub const BUFFERS_PER_CALL: usize = 1 << 16;

#[derive(Default)]
pub struct Receiver {
    spare: VecDeque<Chain>,
    /// The entries that the emulator has, which it fills in order.
    lent: VecDeque<Vec<Chain>>,
}

impl Receiver {
    pub fn fetch(
        &mut self,
        registers: &mut Registers,
        host: &mut impl Host,
        demand: &Demand,
        budget: &mut usize,
        batch: &mut Receives,
    ) {
        let merges = registers.has(feature::MRG_RXBUF);
        let bytes = HEADER_SIZE + if merges { demand.longest_frame.into() } else { 0 };
        for remaining in (1..=demand.count).rev() {
            let (mut count, mut room) = (0, 0);
            while room < bytes {
                if count == self.spare.len()
                    && !self.refill(registers, host, demand.queue as u16, remaining, budget)
                {
                    return;
                }
                room = self.spare[count].room().saturating_add(room);
                count += 1;
            }
            self.lend(demand.queue, count, batch);
        }
    }

    /// Says whether there are more spare chains now.
    fn refill(
        &mut self,
        registers: &mut Registers,
        host: &mut impl Host,
        queue: u16,
        most: u32,
        budget: &mut usize,
    ) -> bool {
        if *budget == 0 {
            return false;
        }
        let more = chain::take(registers, host, queue, most);
        if more.iter().any(|chain| chain.room() < HEADER_SIZE) {
            registers.break_down(host, Rule::MalformedRequest, queue, "a buffer is too short");
            return false;
        }
        *budget = budget.saturating_sub(more.iter().map(Chain::buffers).sum());
        let has_more = !more.is_empty();
        self.spare.extend(more);
        has_more
    }

    /// Makes one entry of the first spare chains.
    fn lend(&mut self, queue: u32, count: usize, batch: &mut Receives) {
        let (chains, before) = (Vec::from_iter(self.spare.drain(..count)), batch.segments.len());
        let starts = [HEADER_SIZE].into_iter().chain(std::iter::repeat(0));
        let segments =
            chains.iter().zip(starts).flat_map(|(it, start)| it.segments(true, start..u32::MAX));
        batch.segments.extend(segments.take(MOST_SEGMENTS));
        let segments = (batch.segments.len() - before) as u16;
        batch.receives.push(Receive { queue, tag: 0, segments });
        self.lent.push_back(chains);
    }

    pub fn finish(
        &mut self,
        registers: &mut Registers,
        host: &mut impl Host,
        done: &FrameDone,
        checks_sums: bool,
        used: &mut Vec<Used>,
    ) {
        let Some(mut chains) = self.lent.pop_front() else { return };
        let (mut left, before) = (HEADER_SIZE + done.length, used.len());
        for chain in &chains {
            let length = left.min(chain.room());
            used.extend((length > 0).then_some(Used { head: chain.head(), length }));
            left -= length;
        }
        let count = used.len() - before;
        chains.drain(count..).rev().for_each(|chain| self.spare.push_front(chain));

        let is_checked = checks_sums && done.flags.contains(FrameFlags::TRANSPORT_CHECKSUM_GOOD);
        let mut header = [0; HEADER_SIZE as usize];
        header[0] = if is_checked { DATA_VALID } else { 0 };
        *header.last_chunk_mut().expect("it is long enough") = (count as u16).to_le_bytes();
        if !chains[0].write(host, &header) {
            registers.break_down(
                host,
                Rule::UnmappedDma,
                done.queue as u16,
                "a buffer is not mapped",
            );
        }
    }
}
