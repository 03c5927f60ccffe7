//! Where things lie in the BARs, and in the NIC's own memory.
//!
//! BAR 0 has a page of registers, and then a page of doorbells for each UAR. BAR 2 has a send queue
//! for each queue pair, and is the start of the NIC's own memory. The rest of that is for inline data.

use efa_layout::tx_wqe;
use firmware::number::Number;

use super::limits;
use super::number::{Cqn, Qpn, Uarn};

pub const PAGE_SIZE: u32 = 4096;
pub const REGISTER_BAR: u8 = 0;
pub const REGISTER_BAR_SIZE: u32 = (limits::UARS + 1) * PAGE_SIZE;
pub const SEND_QUEUE_BAR: u8 = 2;
pub const SEND_QUEUE_BAR_SIZE: u32 = limits::QPS * SEND_QUEUE_SIZE;
pub const SEND_QUEUE_SIZE: u32 = limits::SEND_ENTRIES * tx_wqe::SIZE as u32;
pub const OWN_MEMORY_SIZE: u32 = SEND_QUEUE_BAR_SIZE + limits::QPS * INLINE_AREA_SIZE;

const INLINE_AREA_SIZE: u32 = limits::STARTED_SENDS * limits::INLINE_BYTES;
const REGISTER_SIZE: u32 = 4;

// The doorbells of a page, by position.
const FIRST_RECEIVE: u32 = limits::QPS;
const FIRST_CQ: u32 = FIRST_RECEIVE + limits::QPS;
const _: () = assert!((FIRST_CQ + limits::CQS) * REGISTER_SIZE == PAGE_SIZE);

#[derive(Clone, Copy, Debug)]
pub enum Doorbell {
    Send(Qpn),
    Receive(Qpn),
    Cq(Cqn),
}

pub fn is_register(bar: u8, size: u8) -> bool {
    bar == REGISTER_BAR && u32::from(size) == REGISTER_SIZE
}

pub fn doorbell_offset(Uarn(uar): Uarn, doorbell: Doorbell) -> u32 {
    let position = match doorbell {
        Doorbell::Send(qp) => rank(qp),
        Doorbell::Receive(qp) => FIRST_RECEIVE + rank(qp),
        Doorbell::Cq(Cqn(cq)) => FIRST_CQ + cq,
    };
    (uar + 1) * PAGE_SIZE + position * REGISTER_SIZE
}

pub fn doorbell_at(offset: u64) -> Option<(Uarn, Doorbell)> {
    let uar = Uarn((offset as u32 / PAGE_SIZE).checked_sub(1)?);
    let doorbell = match offset as u32 % PAGE_SIZE / REGISTER_SIZE {
        position @ ..FIRST_RECEIVE => Doorbell::Send(Qpn(Qpn::FIRST + position)),
        position @ ..FIRST_CQ => Doorbell::Receive(Qpn(Qpn::FIRST + position - FIRST_RECEIVE)),
        position => Doorbell::Cq(Cqn(position - FIRST_CQ)),
    };
    Some((uar, doorbell))
}

/// In BAR 2, and in the NIC's own memory.
pub fn send_queue_offset(qp: Qpn) -> u32 {
    rank(qp) * SEND_QUEUE_SIZE
}

pub fn inline_area_offset(qp: Qpn) -> u32 {
    SEND_QUEUE_BAR_SIZE + rank(qp) * INLINE_AREA_SIZE
}

fn rank(Qpn(number): Qpn) -> u32 {
    number - Qpn::FIRST
}
