//! Send WQEs.

use mlx5_layout::*;

use crate::driver::Driver;
use crate::key::Piece;

const UNIT: usize = 16;
/// A UMR with a list, and a format of two parts.
const LONGEST: usize = 320;

/// A WQE that asks for a completion. Posting it fills in the queue pair and the size.
#[derive(Clone)]
pub struct Work {
    bytes: [u8; LONGEST],
    length: usize,
}

impl Work {
    #[inline]
    pub fn new(opcode: u8) -> Self {
        let mut work = Self { bytes: [0; LONGEST], length: wqe_ctrl_seg::SIZE };
        wqe_ctrl_seg::OPCODE.set(&mut work.bytes, opcode);
        work.signalled(true)
    }

    #[inline]
    pub fn send(data: Piece) -> Self {
        Self::new(0x0a).data(data)
    }

    pub fn send_with_immediate(data: Piece, immediate: u32) -> Self {
        Self::new(0x0b).immediate(immediate).data(data)
    }

    #[inline]
    pub fn write(data: Piece, to: Piece) -> Self {
        Self::new(0x08).remote(to).data(data)
    }

    #[inline]
    pub fn read(into: Piece, from: Piece) -> Self {
        Self::new(0x10).remote(from).data(into)
    }

    pub fn fetch_add(result: Piece, at: Piece, addend: u64) -> Self {
        let mut work = Self::new(0x12).remote(at);
        wqe_atomic_seg::SWAP_ADD.set(work.segment(wqe_atomic_seg::SIZE), addend);
        work.data(result)
    }

    pub fn datagram(data: Piece, to: &Driver, qp: u32, queue_key: u32, ipv6: bool) -> Self {
        Self::new(0x0a).addressed(to, qp, queue_key, ipv6).data(data)
    }

    /// With both checksums, and segmented unless `segment_size` is 0.
    pub fn frame(data: Piece, segment_size: u16) -> Self {
        let mut work = Self::new(if segment_size == 0 { 0x0a } else { 0x0e });
        let offloads = work.segment(wqe_eth_seg::SIZE);
        wqe_eth_seg::L3_CSUM.set(offloads, true);
        wqe_eth_seg::L4_CSUM.set(offloads, true);
        wqe_eth_seg::MSS.set(offloads, segment_size);
        work.data(data)
    }

    pub fn addressed(mut self, to: &Driver, qp: u32, queue_key: u32, ipv6: bool) -> Self {
        let vector = self.segment(av::SIZE);
        av::DC_KEY.set(vector, u64::from(queue_key) << u32::BITS);
        av::DQP.set(vector, qp);
        av::UDP_SPORT.set(vector, 0xc000);
        av::RMAC.set(vector, to.mac());
        av::HOP_LIMIT.set(vector, 64);
        av::SRC_ADDR_INDEX.set(vector, ipv6.into());
        *av::RGID.of_mut(vector) = to.gid(ipv6);
        self
    }

    /// A UMR with up to 64 bytes of translations, and a `mkey_mask` of the fields to change.
    pub fn edit_key(key: u32, mask: [u8; 8], context: &[u8; mkc::SIZE], list: &[u8]) -> Self {
        let mut work = Self::new(0x25).immediate(key);
        let padded = list.len().next_multiple_of(64);
        let control = work.segment(wqe_umr_ctrl_seg::SIZE);
        wqe_umr_ctrl_seg::INLINE.set(control, true);
        wqe_umr_ctrl_seg::XLT_OCTOWORDS.set(control, (padded / UNIT) as u16);
        *wqe_umr_ctrl_seg::MKEY_MASK.of_mut(control) = mask;
        work.segment(mkc::SIZE).copy_from_slice(context);
        work.segment(padded)[..list.len()].copy_from_slice(list);
        work
    }

    #[inline]
    pub fn signalled(mut self, signalled: bool) -> Self {
        wqe_ctrl_seg::CQ_UPDATE.set(&mut self.bytes, signalled);
        self
    }

    pub fn immediate(mut self, value: u32) -> Self {
        wqe_ctrl_seg::IMM.set(&mut self.bytes, value);
        self
    }

    #[inline]
    pub fn remote(mut self, piece: Piece) -> Self {
        let segment = self.segment(wqe_raddr_seg::SIZE);
        wqe_raddr_seg::RADDR.set(segment, piece.address);
        wqe_raddr_seg::RKEY.set(segment, piece.key);
        self
    }

    #[inline]
    pub fn data(mut self, piece: Piece) -> Self {
        if piece.length > 0 {
            self.segment(wqe_data_seg::SIZE).copy_from_slice(&piece.segment());
        }
        self
    }

    /// Adds bytes for the caller to fill.
    #[inline]
    pub fn segment(&mut self, size: usize) -> &mut [u8] {
        self.length += size;
        &mut self.bytes[self.length - size..self.length]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.length]
    }

    #[inline]
    pub(crate) fn blocks(&mut self, qp: u32) -> &[[u8; 64]] {
        wqe_ctrl_seg::QPN.set(&mut self.bytes, qp);
        wqe_ctrl_seg::DS.set(&mut self.bytes, (self.length / UNIT) as u8);
        &self.bytes.as_chunks().0[..self.length.div_ceil(64)]
    }
}
