//! Frame buffers, which are reused so that sending allocates nothing and stays in cache.

use std::ops::{Deref, DerefMut};

use crate::ids::Qpn;
use crate::limits::FRAME_BYTES;

const POOLED: usize = 512;
const CACHE_LINE: usize = 64;
/// Ethernet's minimum, without the frame check sequence.
pub const SHORTEST: usize = 60;

#[repr(align(64))]
struct Buffer([u8; CACHE_LINE + FRAME_BYTES]);

pub struct Frame {
    buffer: Box<Buffer>,
    start: usize,
    end: usize,
    /// Set on an Ethernet frame that a NIC gets back from itself.
    pub loopback_domain: Option<u32>,
    /// It is for its own sender, and never reaches the wire.
    pub stays_inside: bool,
    /// The sender of a multicast packet that does not want it back.
    pub unheard_by: Option<Qpn>,
}

impl Frame {
    /// Lengthens the frame by bytes that the caller must fill.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> &mut [u8] {
        let before = self.end;
        self.end += bytes;
        &mut self.buffer.0[before..self.end]
    }

    #[inline]
    pub fn append(&mut self, data: &[u8]) {
        self.grow(data.len()).copy_from_slice(data);
    }

    #[inline]
    pub fn pad_to_minimum(&mut self) {
        if self.len() < SHORTEST {
            self.grow(SHORTEST - self.len()).fill(0);
        }
    }
}

impl Deref for Frame {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer.0[self.start..self.end]
    }
}

impl DerefMut for Frame {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer.0[self.start..self.end]
    }
}

#[derive(Default)]
pub struct FramePool(Vec<Box<Buffer>>);

impl FramePool {
    /// An empty frame.
    #[inline]
    pub fn take(&mut self) -> Frame {
        self.take_for(0)
    }

    /// An empty frame, in which the payload after these headers will start on a cache line.
    #[inline]
    pub fn take_for(&mut self, header_bytes: usize) -> Frame {
        let buffer = self.0.pop().unwrap_or_else(|| Box::new(Buffer([0; _])));
        let start = header_bytes.next_multiple_of(CACHE_LINE) - header_bytes;
        Frame {
            buffer,
            start,
            end: start,
            loopback_domain: None,
            stays_inside: false,
            unheard_by: None,
        }
    }

    pub fn copy_of(&mut self, bytes: &[u8]) -> Frame {
        let mut copy = self.take();
        copy.append(bytes);
        copy
    }

    #[inline]
    pub fn recycle(&mut self, frame: Frame) {
        if self.0.len() < POOLED {
            self.0.push(frame.buffer);
        }
    }
}
