//! A chain of buffers as one run of bytes, however the driver has cut it up.

use std::ops::Range;

use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::device::virtqueues::Buffer;
use wasmnic_plugin::device::{Host, Segment};

use crate::registers::Registers;

/// `virtio_net_hdr_v1`, which comes before each frame.
pub const HEADER_SIZE: u32 = 12;

pub struct Chain {
    head: u16,
    buffers: Vec<Buffer>,
    /// Of the buffers that the device writes.
    room: u32,
}

/// Takes available chains. A broken ring gives none, and stops the device.
pub fn take(registers: &mut Registers, host: &mut impl Host, queue: u16, most: u32) -> Vec<Chain> {
    if !registers.is_running() {
        return Vec::new();
    }
    let Some(batch) = host.take_chains(queue as u8, most.try_into().unwrap_or(u16::MAX)) else {
        registers.break_down(
            host,
            Rule::MalformedRequest,
            queue,
            "its ring or a chain in it is broken",
        );
        return Vec::new();
    };
    let mut buffers = batch.buffers.into_iter();
    let chains = batch.chains.into_iter();
    chains
        .map(|it| Chain::new(it.head, buffers.by_ref().take(it.buffers.into()).collect()))
        .collect()
}

impl Chain {
    fn new(head: u16, buffers: Vec<Buffer>) -> Self {
        let writable = buffers.iter().filter(|buffer| buffer.writable);
        let room = writable.fold(0, |sum, buffer| buffer.length.saturating_add(sum));
        Self { head, buffers, room }
    }

    pub fn head(&self) -> u16 {
        self.head
    }

    pub fn buffers(&self) -> usize {
        self.buffers.len()
    }

    pub fn room(&self) -> u32 {
        self.room
    }

    fn side(&self, writable: bool) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(move |buffer| buffer.writable == writable)
    }

    pub fn segments(&self, writable: bool, range: Range<u32>) -> impl Iterator<Item = Segment> {
        let mut position = 0u32;
        self.side(writable).filter_map(move |buffer| {
            let start = position;
            position = position.saturating_add(buffer.length);
            let part = range.start.max(start)..range.end.min(position);
            let address = buffer.address.wrapping_add((part.start - start).into());
            (!part.is_empty()).then(|| Segment {
                key: None,
                address,
                length: part.end - part.start,
            })
        })
    }

    /// Up to `length` bytes from the start. Nothing if they are not mapped.
    pub fn read(&self, host: &mut impl Host, length: u32) -> Option<Vec<u8>> {
        let parts =
            self.segments(false, 0..length).map(|part| host.read(part.address, part.length));
        parts.collect::<Option<Vec<_>>>().map(|parts| parts.concat())
    }

    pub fn write(&self, host: &mut impl Host, mut bytes: &[u8]) -> bool {
        self.segments(true, 0..bytes.len() as u32).all(|part| {
            host.write(part.address, bytes.split_off(..part.length as usize).unwrap_or_default())
        })
    }
}
