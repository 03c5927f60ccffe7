//! Frame buffers. Each goes back to its sender, so that sending allocates nothing and stays in
//! cache. The receivers of a flooded frame share its bytes.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::base::ids::{PortId, Qpn};
use crate::base::limits::{CREDIT_FRAMES, FRAME_BYTES};

const POOLED: usize = CREDIT_FRAMES + CREDIT_FRAMES / 2;
const CACHE_LINE: usize = 64;
/// Ethernet's minimum, without the frame check sequence.
pub const SHORTEST: usize = 60;

#[repr(align(64))]
struct Buffer([u8; CACHE_LINE + FRAME_BYTES]);

enum Bytes {
    Own(Box<Buffer>),
    /// Copied at the first write.
    Shared(Arc<[u8]>),
}

pub struct Frame {
    bytes: Bytes,
    start: u16,
    end: u16,
    sender: PortId,
    pub echo: Echo,
}

/// What a NIC notes on a frame that it will receive itself.
#[derive(Clone, Copy, Default)]
pub struct Echo {
    /// It never reaches the wire.
    pub stays_inside: bool,
    /// That of an Ethernet frame's send queue.
    pub loopback_domain: Option<u32>,
    /// The sender of a multicast packet that does not want it back.
    pub unheard_by: Option<Qpn>,
}

impl Frame {
    #[inline]
    pub fn sender(&self) -> PortId {
        self.sender
    }

    /// Lengthens the frame by bytes that the caller must fill.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> &mut [u8] {
        let before = usize::from(self.end);
        self.end += bytes as u16;
        &mut self.buffer()[before..before + bytes]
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

    /// Any number of frames that take one frame's length of memory together.
    pub fn shares(&self) -> impl FnMut() -> Self + use<> {
        let (bytes, sender) = (Arc::<[u8]>::from(&**self), self.sender);
        let (end, echo) = (bytes.len() as u16, Echo::default());
        move || Self { bytes: Bytes::Shared(bytes.clone()), start: 0, end, sender, echo }
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        matches!(self.bytes, Bytes::Shared(_))
    }

    #[inline(always)]
    fn buffer(&mut self) -> &mut [u8] {
        if let Bytes::Shared(shared) = &self.bytes {
            self.bytes = Bytes::Own(Buffer::holding(shared));
        }
        let Bytes::Own(buffer) = &mut self.bytes else { unreachable!("it was just copied") };
        &mut buffer.0
    }
}

impl Buffer {
    #[cold]
    fn holding(bytes: &[u8]) -> Box<Self> {
        let mut buffer = Box::new(Self([0; _]));
        buffer.0[..bytes.len()].copy_from_slice(bytes);
        buffer
    }
}

impl Deref for Frame {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Own(buffer) => &buffer.0[self.start.into()..self.end.into()],
            Bytes::Shared(bytes) => bytes,
        }
    }
}

impl DerefMut for Frame {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        let range = self.start.into()..self.end.into();
        &mut self.buffer()[range]
    }
}

/// The buffers of one sender.
#[derive(Default)]
pub struct FramePool {
    sender: PortId,
    free: Vec<Box<Buffer>>,
    /// Frames of other senders, on their way back.
    foreign: Vec<Frame>,
}

impl FramePool {
    pub fn of(sender: PortId) -> Self {
        Self { sender, ..Self::default() }
    }

    /// An empty frame.
    #[inline]
    pub fn take(&mut self) -> Frame {
        self.take_for(0)
    }

    /// An empty frame, in which the payload after these headers will start on a cache line.
    #[inline]
    pub fn take_for(&mut self, header_bytes: usize) -> Frame {
        let bytes = Bytes::Own(self.free.pop().unwrap_or_else(|| Buffer::holding(&[])));
        let start = (header_bytes.next_multiple_of(CACHE_LINE) - header_bytes) as u16;
        Frame { bytes, start, end: start, sender: self.sender, echo: Echo::default() }
    }

    pub fn copy_of(&mut self, bytes: &[u8]) -> Frame {
        let mut copy = self.take();
        copy.append(bytes);
        copy
    }

    #[inline]
    pub fn recycle(&mut self, frame: Frame) {
        match frame.bytes {
            Bytes::Own(_) if frame.sender != self.sender => self.foreign.push(frame),
            Bytes::Own(buffer) if self.free.len() < POOLED => self.free.push(buffer),
            _ => {}
        }
    }

    pub fn has_foreign(&self) -> bool {
        !self.foreign.is_empty()
    }

    pub fn take_foreign(&mut self) -> impl Iterator<Item = Frame> {
        self.foreign.drain(..)
    }

    /// Takes the buffers of the same sender's other pool. They are used first, being the warmer.
    pub fn refill_from(&mut self, other: &mut Self) {
        self.free.truncate(POOLED - other.free.len());
        self.free.append(&mut other.free);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_have_the_same_bytes_until_one_is_written_to() {
        let mut share = FramePool::default().copy_of(b"flooded").shares();
        let (mut marked, plain, other) = (share(), share(), share());
        marked[0] = b'b';
        assert_eq!((&*marked, &*plain), (&b"blooded"[..], &b"flooded"[..]));
        assert_eq!(plain.as_ptr(), other.as_ptr());
    }
}
