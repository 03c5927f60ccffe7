//! Frame buffers. Each goes back to its sender, so that sending allocates nothing and stays in
//! cache. The receivers of a flooded frame share its bytes.

use std::mem::offset_of;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::base::cache::CACHE_LINE;
use crate::base::ids::{PortId, Qpn};
use crate::base::limits::{CREDIT_FRAMES, FRAME_BYTES, HOPS};
use crate::wit::telemetry::Hop;

const POOLED: usize = CREDIT_FRAMES + CREDIT_FRAMES / 2;
/// The most that a pool holds back from the same sender's other one.
const SPARE: usize = 16;
/// Ethernet's minimum, without the frame check sequence.
pub const SHORTEST: usize = 60;

/// Two words, since a frame is moved many times between its filling and its placing.
pub struct Frame(Bytes);

enum Bytes {
    Own(Box<Buffer>),
    /// Copied at the first write.
    Shared(Arc<(PortId, Box<[u8]>)>),
}

/// The first fields share a cache line with the headers of most packets.
#[repr(C, align(64))]
struct Buffer {
    sender: u32,
    end: u16,
    start: u8,
    stays_inside: bool,
    is_pristine: bool,
    has_telemetry: bool,
    bytes: [u8; CACHE_LINE + FRAME_BYTES],
    echo: Echo,
    telemetry: Telemetry,
}

/// What switches note of their queues. It travels beside the frame, and takes no room on the wire.
#[derive(Default)]
pub struct Telemetry {
    pub hops: Vec<Hop>,
    /// They are another frame's, on their way back to its sender.
    pub is_echo: bool,
}

/// What a NIC notes on a frame that only it will receive.
#[derive(Clone, Copy, Default)]
pub struct Echo {
    /// That of an Ethernet frame's send queue.
    pub loopback_domain: Option<u32>,
    /// The sender of a multicast packet that does not want it back.
    pub unheard_by: Option<Qpn>,
    /// It is only for those who watch what the NIC sends.
    pub is_for_sniffers: bool,
    pub course: Course,
}

/// Where a frame that stays inside a NIC is going.
#[derive(Clone, Copy, Default)]
pub enum Course {
    #[default]
    Back,
    ToEswitch(Qpn),
    FromEswitch(Notes),
    ToFunction(PortId),
}

/// What rules know of a frame besides its bytes.
#[derive(Clone, Copy, Default)]
pub struct Notes {
    pub sender: Option<Qpn>,
    pub source_vport: u16,
    pub registers: [u32; 8],
    pub metadata: u32,
}

impl Frame {
    #[inline(always)]
    pub fn sender(&self) -> PortId {
        match &self.0 {
            Bytes::Own(buffer) => PortId(buffer.sender as usize),
            Bytes::Shared(shared) => shared.0,
        }
    }

    #[inline(always)]
    pub fn stays_inside(&self) -> bool {
        matches!(&self.0, Bytes::Own(buffer) if buffer.stays_inside)
    }

    pub fn echo(&self) -> Echo {
        match &self.0 {
            Bytes::Own(buffer) if buffer.stays_inside => buffer.echo,
            _ => Echo::default(),
        }
    }

    pub fn keep_inside(&mut self, echo: Echo) {
        let buffer = self.buffer();
        (buffer.stays_inside, buffer.echo) = (true, echo);
    }

    /// Another NIC is to take it as from a cable.
    pub fn let_out(&mut self) {
        self.buffer().stays_inside = false;
    }

    /// If the eswitch has sent it to its own NIC.
    #[inline(always)]
    pub fn notes(&self) -> Option<&Notes> {
        match &self.0 {
            Bytes::Own(buffer) if buffer.stays_inside => match &buffer.echo.course {
                Course::FromEswitch(notes) => Some(notes),
                _ => None,
            },
            _ => None,
        }
    }

    /// With no records, it collects some. Otherwise it takes them back.
    pub fn carry(&mut self, echoed: &[Hop]) {
        let Buffer { has_telemetry, telemetry: Telemetry { hops, is_echo }, .. } = self.buffer();
        (*has_telemetry, *is_echo) = (true, !echoed.is_empty());
        echoed.clone_into(hops);
    }

    #[inline(always)]
    pub fn telemetry(&self) -> Option<&Telemetry> {
        match &self.0 {
            Bytes::Own(buffer) if buffer.has_telemetry => Some(&buffer.telemetry),
            _ => None,
        }
    }

    pub fn add_hop(&mut self, hop: Hop) {
        let hops = &mut self.buffer().telemetry.hops;
        hops.extend((hops.len() < HOPS).then_some(hop));
    }

    /// Notes that a recipe has just made its ICRC. Any change takes that back.
    #[inline(always)]
    pub fn mark_pristine(&mut self) {
        self.buffer().is_pristine = true;
    }

    #[inline(always)]
    pub fn is_pristine(&self) -> bool {
        matches!(&self.0, Bytes::Own(buffer) if buffer.is_pristine)
    }

    /// Lengthens the frame by bytes that the caller must fill.
    #[inline(always)]
    pub fn grow(&mut self, bytes: usize) -> &mut [u8] {
        let buffer = self.buffer();
        let before = usize::from(buffer.end);
        buffer.end += bytes as u16;
        &mut buffer.bytes[before..before + bytes]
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
        let shared = Arc::new((self.sender(), Box::from(&**self)));
        move || Self(Bytes::Shared(shared.clone()))
    }

    /// Another of the same sender.
    pub fn with_bytes(&self, bytes: Box<[u8]>) -> Self {
        Self::unpooled(self.sender(), bytes)
    }

    /// One that needs no credit.
    pub fn unpooled(sender: PortId, bytes: Box<[u8]>) -> Self {
        Self(Bytes::Shared(Arc::new((sender, bytes))))
    }

    /// Takes another's content.
    pub fn become_like(&mut self, other: &[u8]) {
        let buffer = self.buffer();
        buffer.end = buffer.start.into();
        self.append(other);
    }

    /// One that takes no more memory than its length.
    pub fn duplicate(&self) -> Self {
        match &self.0 {
            Bytes::Own(_) => self.with_bytes(Box::from(&**self)),
            Bytes::Shared(shared) => Self(Bytes::Shared(shared.clone())),
        }
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        matches!(self.0, Bytes::Shared(_))
    }

    #[inline(always)]
    fn buffer(&mut self) -> &mut Buffer {
        if let Bytes::Shared(shared) = &self.0 {
            self.0 = Bytes::Own(Buffer::holding(shared.0, &shared.1));
        }
        let Bytes::Own(buffer) = &mut self.0 else { unreachable!("it was just copied") };
        buffer.is_pristine = false;
        buffer
    }
}

impl Buffer {
    #[cold]
    fn holding(PortId(sender): PortId, data: &[u8]) -> Box<Self> {
        let (sender, end, echo) = (sender as u32, data.len() as u16, Echo::default());
        let (start, stays_inside, is_pristine, has_telemetry, telemetry) = Default::default();
        let mut buffer = Box::new(Self {
            sender,
            end,
            start,
            stays_inside,
            is_pristine,
            has_telemetry,
            bytes: [0; _],
            echo,
            telemetry,
        });
        buffer.bytes[..data.len()].copy_from_slice(data);
        buffer
    }
}

impl Deref for Frame {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Bytes::Own(buffer) => &buffer.bytes[buffer.start.into()..buffer.end.into()],
            Bytes::Shared(shared) => &shared.1,
        }
    }
}

impl DerefMut for Frame {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        let buffer = self.buffer();
        &mut buffer.bytes[buffer.start.into()..buffer.end.into()]
    }
}

/// The buffers of one sender.
#[derive(Default)]
pub struct FramePool {
    sender: PortId,
    free: Vec<Box<Buffer>>,
    /// How often it has had to allocate.
    made: usize,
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
    #[inline(always)]
    pub fn take_for(&mut self, header_bytes: usize) -> Frame {
        let mut buffer = self.free.pop().unwrap_or_else(|| {
            self.made += 1;
            Buffer::holding(self.sender, &[])
        });
        let before_payload = offset_of!(Buffer, bytes) + header_bytes;
        let start = (before_payload.next_multiple_of(CACHE_LINE) - before_payload) as u8;
        (buffer.start, buffer.end) = (start, start.into());
        (buffer.stays_inside, buffer.has_telemetry) = (false, false);
        Frame(Bytes::Own(buffer))
    }

    pub fn copy_of(&mut self, bytes: &[u8]) -> Frame {
        let mut copy = self.take();
        copy.append(bytes);
        copy
    }

    #[inline(always)]
    pub fn recycle(&mut self, frame: Frame) {
        match frame.0 {
            Bytes::Own(_) if frame.sender() != self.sender => self.foreign.push(frame),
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
    /// It keeps what it has needed itself, or each frame that it makes would add a buffer to this one.
    pub fn refill_from(&mut self, other: &mut Self) {
        self.free.truncate(POOLED - other.free.len());
        let kept = other.made.min(SPARE).min(other.free.len());
        self.free.extend(other.free.drain(kept..));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_that_the_switch_makes_for_a_nic_do_not_fill_its_pool() {
        let [mut own, mut of_switch] = <[FramePool; 2]>::default();
        for _ in 0..100 {
            for frame in [own.take(), of_switch.take()] {
                of_switch.recycle(frame);
            }
            own.refill_from(&mut of_switch);
        }
        assert_eq!((own.free.len(), of_switch.free.len()), (1, 1));
    }

    #[test]
    fn shares_have_the_same_bytes_until_one_is_written_to() {
        let mut share = FramePool::default().copy_of(b"flooded").shares();
        let (mut marked, plain, other) = (share(), share(), share());
        marked[0] = b'b';
        assert_eq!((&*marked, &*plain), (&b"blooded"[..], &b"flooded"[..]));
        assert_eq!(plain.as_ptr(), other.as_ptr());
    }
}
