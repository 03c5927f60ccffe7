//! Send entries.

use efa_layout::tx_meta_desc::*;
use efa_layout::{op_type, remote_mem_addr, tx_buf_desc, tx_wqe};

#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub key: u32,
    pub address: u64,
    pub length: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub ah: u32,
    pub qp: u32,
    pub queue_key: u32,
}

#[derive(Clone, Copy)]
pub struct Work(pub [u8; tx_wqe::SIZE]);

impl Work {
    fn new(op_type: u8, length: usize) -> Self {
        let mut entry = [0; tx_wqe::SIZE];
        OP_TYPE.set(&mut entry, op_type);
        META_DESC.set(&mut entry, true);
        FIRST.set(&mut entry, true);
        LAST.set(&mut entry, true);
        COMP_REQ.set(&mut entry, true);
        LENGTH.set(&mut entry, length as u16);
        Self(entry)
    }

    pub fn send(buffer: Buffer) -> Self {
        Self::new(op_type::SEND, 1).with_buffer(0, buffer)
    }

    pub fn inline(bytes: &[u8]) -> Self {
        let mut work = Self::new(op_type::SEND, bytes.len());
        INLINE_MSG.set(&mut work.0, true);
        tx_wqe::DATA.of_mut(&mut work.0)[..bytes.len()].copy_from_slice(bytes);
        work
    }

    pub fn write(own: Buffer, theirs: Buffer) -> Self {
        Self::rdma(op_type::RDMA_WRITE, own, theirs)
    }

    pub fn read(own: Buffer, theirs: Buffer) -> Self {
        Self::rdma(op_type::RDMA_READ, own, theirs)
    }

    fn rdma(op_type: u8, own: Buffer, theirs: Buffer) -> Self {
        let mut work = Self::new(op_type, 1).with_buffer(remote_mem_addr::SIZE, own);
        let remote = tx_wqe::DATA.of_mut(&mut work.0);
        remote_mem_addr::RKEY.set(remote, theirs.key);
        remote_mem_addr::BUF_ADDR.set(remote, theirs.address);
        work
    }

    fn with_buffer(mut self, offset: usize, buffer: Buffer) -> Self {
        let descriptor = &mut tx_wqe::DATA.of_mut(&mut self.0)[offset..];
        tx_buf_desc::LKEY.set(descriptor, buffer.key);
        tx_buf_desc::BUF_ADDR.set(descriptor, buffer.address);
        tx_buf_desc::LENGTH.set(descriptor, buffer.length);
        self
    }

    pub fn immediate(mut self, value: u32) -> Self {
        HAS_IMM.set(&mut self.0, true);
        IMMEDIATE_DATA.set(&mut self.0, value);
        self
    }

    pub fn id(mut self, id: u16) -> Self {
        REQ_ID.set(&mut self.0, id);
        self
    }

    pub fn to(mut self, peer: Peer) -> Self {
        AH.set(&mut self.0, peer.ah);
        DEST_QP_NUM.set(&mut self.0, peer.qp);
        QKEY.set(&mut self.0, peer.queue_key);
        self
    }
}
