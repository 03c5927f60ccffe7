//! Walking a send WQE: a control segment, then others that its opcode and queue call for.

use firmware::error::WorkResult;
use firmware::ring::Ring;
use firmware::{bail, ensure};
use mlx5_layout::{wqe_ctrl_seg, wqe_data_seg, wqe_inline_seg};
use wasmnic_plugin::device::Segment;
use wasmnic_plugin::types::Status;

use super::work::WorkRing;
use crate::base::limits;

/// Segments are multiples of this, and so is a WQE.
pub const UNIT: usize = 16;
/// A WQE starts on a block of this size, and send counters count blocks.
pub const BLOCK: usize = 64;
pub const MOST_BLOCKS: u16 = limits::SEND_WQE_SIZE / BLOCK as u16;

pub mod opcode {
    pub const NOP: u8 = 0x00;
    pub const SEND_WITH_INVALIDATE: u8 = 0x01;
    pub const WRITE: u8 = 0x08;
    pub const WRITE_WITH_IMMEDIATE: u8 = 0x09;
    pub const SEND: u8 = 0x0a;
    pub const SEND_WITH_IMMEDIATE: u8 = 0x0b;
    pub const LARGE_SEND: u8 = 0x0e;
    pub const READ: u8 = 0x10;
    pub const COMPARE_SWAP: u8 = 0x11;
    pub const FETCH_ADD: u8 = 0x12;
    pub const MASKED_COMPARE_SWAP: u8 = 0x14;
    pub const MASKED_FETCH_ADD: u8 = 0x15;
    pub const SET_PSV: u8 = 0x20;
    pub const UMR: u8 = 0x25;
    pub const TAG_MATCHING: u8 = 0x28;
    pub const MULTI_PACKET_SEND: u8 = 0x29;
    /// Its modifier says what it does. Here that is always to copy.
    pub const MEMORY_TO_MEMORY: u8 = 0x2f;
}

/// What the emulator keeps for us from a WQE to its CQE.
#[derive(Clone, Copy)]
pub struct Tag {
    /// Of the WQE's first block.
    pub counter: u16,
    pub opcode: u8,
    /// Of a dynamic initiator.
    pub stream: u8,
}

impl From<Tag> for u32 {
    fn from(tag: Tag) -> Self {
        let [high, low] = tag.counter.to_be_bytes();
        Self::from_be_bytes([tag.stream, tag.opcode, high, low])
    }
}

impl From<u32> for Tag {
    fn from(tag: u32) -> Self {
        let [stream, opcode, high, low] = tag.to_be_bytes();
        Self { counter: u16::from_be_bytes([high, low]), opcode, stream }
    }
}

/// The size in bytes that a WQE's control segment claims.
pub fn size(control: &[u8]) -> usize {
    usize::from(wqe_ctrl_seg::DS.get(control)) * UNIT
}

/// A doorbell is the start of the last WQE that was posted. This is the counter after that.
pub fn end(doorbell: &[u8]) -> u16 {
    wqe_ctrl_seg::INDEX.get(doorbell).wrapping_add(size(doorbell).div_ceil(BLOCK).max(1) as u16)
}

pub fn pointer(data_segment: &[u8]) -> Segment {
    Segment {
        key: Some(wqe_data_seg::LKEY.get(data_segment)),
        address: wqe_data_seg::ADDR.get(data_segment),
        length: wqe_data_seg::BYTE_COUNT.get(data_segment),
    }
}

/// A copy of a WQE, to be taken apart from the front.
pub struct Wqe<'a> {
    rest: &'a [u8],
    ring: &'a Ring,
    /// Where `rest` lies in the ring.
    offset: u32,
}

impl<'a> Wqe<'a> {
    /// `blocks` starts with the WQE's first block, whose counter is given, and may go on past it.
    pub fn new(ring: &'a WorkRing, counter: u16, blocks: &'a [u8]) -> WorkResult<Self> {
        let size = size(blocks);
        let fits = size <= blocks.len().min(limits::SEND_WQE_SIZE.into());
        ensure!(fits, Status::LocalOperation, "it claims {size} bytes");
        let modifier = wqe_ctrl_seg::OPMOD.get(blocks);
        let is_known = match wqe_ctrl_seg::OPCODE.get(blocks) {
            opcode::MEMORY_TO_MEMORY => modifier == 1,
            opcode::MASKED_COMPARE_SWAP | opcode::MASKED_FETCH_ADD => matches!(modifier, 8 | 9),
            _ => modifier == 0,
        };
        ensure!(is_known, Status::LocalOperation, "its opcode has the modifier {modifier}");
        Ok(Self { rest: &blocks[..size], ring: ring.bytes(), offset: ring.offset(counter) })
    }

    pub fn take(&mut self, size: usize) -> WorkResult<&'a [u8]> {
        let Some((segment, rest)) = self.rest.split_at_checked(size) else {
            bail!(Status::LocalOperation, "it ends {} bytes early", size - self.rest.len());
        };
        self.rest = rest;
        self.offset += size as u32;
        Ok(segment)
    }

    pub fn peek(&self, size: usize) -> WorkResult<&'a [u8]> {
        Self { ..*self }.take(size)
    }

    /// Takes a header and the `length` bytes after it, and names those by their place in the ring.
    /// This is the only source of segments without a key.
    pub fn take_inline(
        &mut self,
        header: usize,
        length: u32,
        segments: &mut Vec<Segment>,
    ) -> WorkResult {
        let data = self.offset + header as u32;
        self.take((header + length as usize).next_multiple_of(UNIT))?;
        let runs = self.ring.runs(data, length);
        segments.extend(runs.map(|(address, length)| Segment { key: None, address, length }));
        Ok(())
    }

    /// Takes all that remains as data segments.
    pub fn take_data(&mut self, may_be_inline: bool, segments: &mut Vec<Segment>) -> WorkResult {
        while !self.is_empty() {
            self.take_data_segment(may_be_inline, segments)?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// There must be one.
    #[inline]
    pub fn take_data_segment(
        &mut self,
        may_be_inline: bool,
        segments: &mut Vec<Segment>,
    ) -> WorkResult {
        if wqe_data_seg::INLINE.get(self.rest) {
            ensure!(may_be_inline, Status::LocalOperation, "it would receive into inline data");
            let length = wqe_inline_seg::BYTE_COUNT.get(self.rest);
            return self.take_inline(wqe_inline_seg::DATA.byte_offset(), length, segments);
        }
        let segment = pointer(self.take(wqe_data_seg::SIZE)?);
        segments.extend((segment.length > 0).then_some(segment));
        Ok(())
    }
}
