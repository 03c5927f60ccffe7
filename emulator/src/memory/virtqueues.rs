//! Split virtqueues, which are a standard and so are walked here and not in a plugin.

use std::num::Wrapping;
use std::sync::atomic::{Ordering, fence};

use rustc_hash::FxHashMap;
use virtio_queue::{Queue, QueueOwnedT, QueueT};
use vm_memory::{Bytes, GuestAddress};

use super::bus::{Bus, Stage};
use super::ram::GuestMemory;
use crate::base::limits;
use crate::wit::virtqueues::{Buffer, Chain, Chains, Used, Virtqueue};

const NO_INTERRUPT: u16 = 1;
const INDEX_OFFSET: u64 = 2;
const RING_OFFSET: u64 = 4;
const USED_ELEMENT_BYTES: u64 = 8;

#[derive(Default)]
pub struct Virtqueues(FxHashMap<u8, Queue>);

impl Virtqueues {
    pub fn put(&mut self, memory: &GuestMemory, number: u8, layout: Virtqueue) -> Option<()> {
        self.0.remove(&number);
        let mut queue = Queue::new(layout.size).ok()?;
        queue.try_set_desc_table_address(GuestAddress(layout.descriptors)).ok()?;
        queue.try_set_avail_ring_address(GuestAddress(layout.available)).ok()?;
        queue.try_set_used_ring_address(GuestAddress(layout.used)).ok()?;
        queue.set_ready(true);
        let stage = &mut Stage::default();
        let bus = Bus::new(memory, stage);
        queue.is_valid(&bus).then_some(())?;
        if layout.quiet {
            queue.disable_notification(&bus).ok()?;
        }
        self.0.insert(number, queue);
        Some(())
    }

    pub fn take(&mut self, memory: &GuestMemory, number: u8, most: u16) -> Option<Chains> {
        let mut batch = Chains { chains: Vec::new(), buffers: Vec::new() };
        let stage = &mut Stage::default();
        let bus = Bus::new(memory, stage);
        for chain in self.0.get_mut(&number)?.iter(&bus).ok()?.take(most.into()) {
            let (head, before) = (chain.head_index(), batch.buffers.len());
            let mut is_cut_short = true;
            for descriptor in chain.take(limits::SEGMENTS) {
                let (address, length) = (descriptor.addr().0, descriptor.len());
                batch.buffers.push(Buffer {
                    address,
                    length,
                    writable: descriptor.is_write_only(),
                });
                is_cut_short = descriptor.has_next();
            }
            if is_cut_short {
                return None;
            }
            batch.chains.push(Chain { head, buffers: (batch.buffers.len() - before) as u16 });
            if batch.buffers.len() >= limits::VIRTQUEUE_BUFFERS {
                break;
            }
        }
        Some(batch)
    }

    /// Moves the index once, because a driver that sees the first buffer of a frame expects the
    /// rest. `Queue::add_used` would move it for each.
    pub fn give(&mut self, memory: &GuestMemory, number: u8, chains: &[Used]) -> Option<bool> {
        let stage = &mut Stage::default();
        let (bus, queue) = (Bus::new(memory, stage), self.0.get_mut(&number)?);
        let mut next = Wrapping(queue.next_used());
        for used in chains {
            let place = RING_OFFSET + u64::from(next.0 % queue.size()) * USED_ELEMENT_BYTES;
            let element = [u32::from(used.head).to_le_bytes(), used.length.to_le_bytes()];
            memory.write(queue.used_ring() + place, element.as_flattened()).ok()?;
            next += 1;
        }
        queue.set_next_used(next.0);
        let index = GuestAddress(queue.used_ring() + INDEX_OFFSET);
        bus.store(next.0.to_le(), index, Ordering::Release).ok()?;
        fence(Ordering::SeqCst);
        let flags: u16 = bus.load(GuestAddress(queue.avail_ring()), Ordering::Relaxed).ok()?;
        Some(u16::from_le(flags) & NO_INTERRUPT == 0)
    }
}
