//! What an event queue can tell the driver.

use hns_layout::{aeqe, ceqe};
use wasmnic_plugin::types::Alarm;

use crate::base::number::{Cqn, Qpn, Srqn};

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// For a completion EQ. All others are for the asynchronous one.
    Completion(Cqn),
    Qp(Qpn, Alarm),
    SrqLimit(Srqn),
    CqUnreachable(Cqn),
    CqOverflow(Cqn),
    Mailbox {
        token: u16,
        status: u8,
    },
}

impl Event {
    pub fn encode(self) -> [u8; aeqe::SIZE] {
        let mut entry = [0; aeqe::SIZE];
        let (kind, queue) = match self {
            Self::Completion(cqn) => {
                ceqe::CQN.set(&mut entry, cqn.0);
                return entry;
            }
            Self::Qp(qpn, Alarm::Established) => (0x03, qpn.0),
            Self::Qp(qpn, Alarm::Fatal) => (0x05, qpn.0),
            Self::Qp(qpn, Alarm::InvalidRequest) => (0x06, qpn.0),
            Self::Qp(qpn, Alarm::AccessViolation) => (0x07, qpn.0),
            Self::SrqLimit(srqn) => (0x08, srqn.0),
            Self::Qp(qpn, Alarm::LastEntry) => (0x09, qpn.0),
            Self::CqUnreachable(cqn) => (0x0b, cqn.0),
            Self::CqOverflow(cqn) => (0x0c, cqn.0),
            Self::Mailbox { token, status } => {
                aeqe::TOKEN.set(&mut entry, token);
                aeqe::STATUS.set(&mut entry, status);
                (0x13, 0)
            }
        };
        aeqe::EVENT_TYPE.set(&mut entry, kind);
        aeqe::EVENT_QUEUE_NUM.set(&mut entry, queue);
        entry
    }
}
