//! Frame buffers, which are reused so that sending allocates nothing and stays in cache.

use std::ops::{Deref, DerefMut};

use crate::limits::FRAME_BYTES;

const POOLED: usize = 512;
/// Ethernet's minimum, without the frame check sequence.
const SHORTEST: usize = 60;

pub struct Frame {
    buffer: Box<[u8; FRAME_BYTES]>,
    length: usize,
    /// Set on an Ethernet frame that a NIC gets back from itself.
    pub loopback_domain: Option<u32>,
    /// A RoCE packet for its own sender, which never reaches the wire.
    pub stays_inside: bool,
}

impl Frame {
    /// Lengthens the frame by bytes that the caller must fill.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.length;
        self.length += bytes;
        &mut self.buffer[start..self.length]
    }

    #[inline]
    pub fn append(&mut self, data: &[u8]) {
        self.grow(data.len()).copy_from_slice(data);
    }

    #[inline]
    pub fn pad_to_minimum(&mut self) {
        if self.length < SHORTEST {
            self.grow(SHORTEST - self.length).fill(0);
        }
    }
}

impl Deref for Frame {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl DerefMut for Frame {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.length]
    }
}

#[derive(Default)]
pub struct FramePool(Vec<Box<[u8; FRAME_BYTES]>>);

impl FramePool {
    /// An empty frame.
    #[inline]
    pub fn take(&mut self) -> Frame {
        let buffer = self.0.pop().unwrap_or_else(|| Box::new([0; FRAME_BYTES]));
        Frame { buffer, length: 0, loopback_domain: None, stays_inside: false }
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
