//! A device's ways to guest memory.

use std::sync::atomic::{Ordering, fence};

use wasmtime::{Result, ensure, format_err};

use crate::base::ids::Key;
use crate::base::limits;
use crate::memory::{BackedBar, User};
use crate::plugin::sandbox::Sandbox;
use crate::wit::{bus, keys, virtqueues};

impl bus::Host for Sandbox {
    fn read(&mut self, address: u64, length: u32) -> Result<Option<Vec<u8>>> {
        let mut data = self.descriptor_buffer(length)?;
        Ok(self.on_bus(|memory| memory.read(address, &mut data)).map(|()| data))
    }

    fn read_word(&mut self, address: u64) -> Result<Option<u32>> {
        Ok(self.on_bus(|memory| memory.load_word(address)))
    }

    fn write(&mut self, address: u64, data: Vec<u8>) -> Result<bool> {
        fence(Ordering::Release);
        Ok(self.on_bus(|memory| memory.write(address, &data)).is_some())
    }

    fn publish(&mut self, address: u64, entries: Vec<u8>, size: u32, polled: u32) -> Result<bool> {
        let (size, polled) = (size as usize, polled as usize);
        ensure!(polled < size, "it published entries of {size} bytes, which lack byte {polled}");
        ensure!(entries.len().is_multiple_of(size), "it published part of an entry");
        Ok(self.on_bus(|memory| memory.publish(address, &entries, size, polled)).is_some())
    }

    fn interrupt(&mut self, vector: u16) -> Result<()> {
        self.hardware.interrupt(vector).map_err(wasmtime::Error::from_anyhow)
    }

    fn own_memory(&mut self, size: u32) -> Result<u64> {
        ensure!(size <= limits::OWN_MEMORY_BYTES, "it asked for {size} bytes of its own");
        self.hardware.memory().set_own(size as usize).map_err(|error| format_err!("{error}"))
    }

    fn back_bar(&mut self, bar: u8, offset: u64, length: u32, address: u64) -> Result<()> {
        *self.hardware.backed_bar() = BackedBar::new(bar, offset, length, address);
        Ok(())
    }
}

impl keys::Host for Sandbox {
    fn put(&mut self, key: keys::MemoryKey) -> Result<bool> {
        let too_large = matches!(
            key.layout,
            keys::Layout::Paged(keys::Paging { shift: 64.., .. }) | keys::Layout::Slots(64..)
        );
        ensure!(!too_large, "a key's pages are too large");
        Ok(self.hardware.keys().put(key))
    }

    fn put_pages(&mut self, index: u32, first: u32, pages: Vec<u64>) -> Result<bool> {
        Ok(self.hardware.keys().put_pages(index, first as usize, &pages))
    }

    fn put_pieces(&mut self, index: u32, first: u32, pieces: Vec<keys::Piece>) -> Result<bool> {
        Ok(self.hardware.keys().put_pieces(index, first as usize, &pieces))
    }

    fn put_slots(&mut self, index: u32, first: u32, runs: Vec<keys::SlotRun>) -> Result<bool> {
        Ok(self.hardware.keys().put_slots(index, first.into(), &runs))
    }

    fn is_valid(&mut self, index: u32) -> Result<bool> {
        Ok(self.hardware.keys().is_valid(index))
    }

    fn remove(&mut self, index: u32) -> Result<()> {
        self.hardware.keys().remove(index);
        Ok(())
    }

    fn resume(&mut self, ticket: u64, resolved: bool) -> Result<()> {
        self.hardware.resume(ticket, resolved);
        Ok(())
    }

    fn read(&mut self, qp: u32, key: u32, address: u64, length: u32) -> Result<Option<Vec<u8>>> {
        let mut data = self.descriptor_buffer(length)?;
        let user = self.qp(qp)?.local_user();
        let access = self.hardware.dma().read(user, Key(key), address, &mut data);
        Ok(access.ok().map(|()| data))
    }

    fn copy(
        &mut self,
        qp: u32,
        source: (u32, u64),
        target: (u32, u64),
        length: u32,
    ) -> Result<bool> {
        let Some(data) = keys::Host::read(self, qp, source.0, source.1, length)? else {
            return Ok(false);
        };
        let user = User { right: keys::Access::LOCAL_WRITE, ..self.qp(qp)?.local_user() };
        Ok(self.hardware.dma().write(user, Key(target.0), target.1, &data).is_ok())
    }
}

impl virtqueues::Host for Sandbox {
    fn put(&mut self, queue: u8, layout: virtqueues::Virtqueue) -> Result<bool> {
        let (queues, memory) = self.hardware.virtqueues();
        Ok(queues.put(memory, queue, layout).is_some())
    }

    fn take(&mut self, queue: u8, most: u16) -> Result<Option<virtqueues::Chains>> {
        let (queues, memory) = self.hardware.virtqueues();
        Ok(queues.take(memory, queue, most))
    }

    fn give(&mut self, queue: u8, chains: Vec<virtqueues::Used>) -> Result<bool> {
        let (queues, memory) = self.hardware.virtqueues();
        Ok(queues.give(memory, queue, &chains).unwrap_or(false))
    }
}
