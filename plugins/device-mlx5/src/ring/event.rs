//! What an EQ can report, and the entry that says so.

use mlx5_layout::{
    eqe, eqe_cmd, eqe_comp, eqe_cq_err, eqe_dct, eqe_page_fault, eqe_page_req, eqe_qp_srq,
    eqe_vhca_state, port_state_change_event,
};
use wasmnic_plugin::device::keys::PageFault;
use wasmnic_plugin::types::Alarm;

use crate::base::limits::PAGE_SIZE;
use crate::base::number::{Cqn, Qpn, Rqn};

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Completion(Cqn),
    CqError(Cqn, CqFault),
    Qp(Qpn, QpEvent),
    /// An Ethernet send queue failed.
    SqFatal(Qpn),
    RqFatal(Rqn),
    SrqLimit(Rqn),
    /// The driver is to give this many pages, or to take them back if it is negative.
    Pages {
        count: i32,
        is_embedded: bool,
    },
    /// The subfunction with this number has another state.
    Subfunction(u16),
    DctDrained(Qpn),
    PageFault(PageFault),
    Port(PortEvent),
    Commands {
        slots: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum CqFault {
    Overrun = 1,
    AccessViolation = 2,
}

#[derive(Clone, Copy, Debug)]
pub enum QpEvent {
    Established = 0x02,
    Drained = 0x03,
    Fatal = 0x05,
    InvalidRequest = 0x10,
    AccessViolation = 0x11,
    LastWqe = 0x13,
}

#[derive(Clone, Copy, Debug)]
pub enum PortEvent {
    Down = 1,
    Active = 4,
    Initialized = 5,
    Lid = 6,
    Partitions = 7,
    Guids = 8,
    Reregister = 9,
}

impl From<Alarm> for QpEvent {
    fn from(alarm: Alarm) -> Self {
        match alarm {
            Alarm::Established => Self::Established,
            Alarm::Fatal => Self::Fatal,
            Alarm::InvalidRequest => Self::InvalidRequest,
            Alarm::AccessViolation => Self::AccessViolation,
            Alarm::LastEntry => Self::LastWqe,
        }
    }
}

impl Event {
    pub fn link(is_up: bool) -> Self {
        Self::Port(if is_up { PortEvent::Active } else { PortEvent::Down })
    }

    pub fn event_type(self) -> u8 {
        match self {
            Self::Completion(_) => 0x00,
            Self::CqError(..) => 0x04,
            Self::Qp(_, event) => event as u8,
            Self::SqFatal(_) | Self::RqFatal(_) => QpEvent::Fatal as u8,
            Self::SrqLimit(_) => 0x14,
            Self::DctDrained(_) => 0x1c,
            Self::Pages { .. } => 0x0b,
            Self::Subfunction(_) => 0x0f,
            Self::PageFault(_) => 0x0c,
            Self::Port(_) => 0x09,
            Self::Commands { .. } => 0x0a,
        }
    }

    pub fn encode(self) -> [u8; eqe::SIZE] {
        const QUEUE_TYPE_RQ: u8 = 1;
        const QUEUE_TYPE_SQ: u8 = 2;
        /// A page fault names a key and an address, and not a work entry.
        const MEMORY_SCHEME: u8 = 2;

        let mut entry = [0; eqe::SIZE];
        eqe::EVENT_TYPE.set(&mut entry, self.event_type());
        let data = eqe::EVENT_DATA.of_mut(&mut entry);
        match self {
            Self::Completion(cqn) => eqe_comp::CQN.set(data, cqn.0),
            Self::CqError(cqn, fault) => {
                eqe_cq_err::CQN.set(data, cqn.0);
                eqe_cq_err::SYNDROME.set(data, fault as u8);
            }
            Self::Qp(qpn, _) => eqe_qp_srq::QP_SRQ_N.set(data, qpn.0),
            Self::RqFatal(rqn) | Self::SrqLimit(rqn) => {
                // DEVX finds the subscribers of an RMP by this type.
                eqe_qp_srq::TYPE.set(data, QUEUE_TYPE_RQ);
                eqe_qp_srq::QP_SRQ_N.set(data, rqn.0);
            }
            Self::Pages { count, is_embedded } => {
                eqe_page_req::EC_FUNCTION.set(data, is_embedded);
                eqe_page_req::NUM_PAGES.set(data, count.cast_unsigned());
            }
            Self::Subfunction(number) => eqe_vhca_state::FUNCTION_ID.set(data, number),
            Self::SqFatal(sqn) => {
                eqe_qp_srq::TYPE.set(data, QUEUE_TYPE_SQ);
                eqe_qp_srq::QP_SRQ_N.set(data, sqn.0);
            }
            Self::DctDrained(dctn) => eqe_dct::DCTN.set(data, dctn.0),
            Self::PageFault(fault) => {
                encode_fault(fault, data);
                eqe::EVENT_SUB_TYPE.set(&mut entry, MEMORY_SCHEME);
            }
            Self::Port(event) => {
                port_state_change_event::PORT_NUM.set(data, 1);
                eqe::EVENT_SUB_TYPE.set(&mut entry, event as u8);
            }
            Self::Commands { slots } => eqe_cmd::VECTOR.set(data, slots),
        }
        entry
    }
}

fn encode_fault(fault: PageFault, data: &mut [u8]) {
    eqe_page_fault::LAST.set(data, true);
    eqe_page_fault::TOKEN.set(data, fault.ticket);
    eqe_page_fault::MKEY.set(data, fault.key);
    eqe_page_fault::VA.set(data, fault.address - fault.address % PAGE_SIZE);
    eqe_page_fault::DEMAND_FAULT_PAGES.set(data, 1);
    // The driver brings these in too if it can, and else the one page alone.
    let further =
        (fault.address % PAGE_SIZE + u64::from(fault.length)).saturating_sub(1) / PAGE_SIZE;
    eqe_page_fault::POST_DEMAND_FAULT_PAGES.set(data, further.try_into().unwrap_or(u16::MAX));
}
